# @package _global_
defaults:
  - override /search: denoise

decoder:
  _target_: ablatory.models.DiffusionDecoder
  needs: [absolute_positions]
  provides: [parallel, plans, refinement, self_attention]
  validate_with: {_target_: ablatory.search.Argmax, dedup: false, blank_penalty: 0.0}
  max_offset: 256  # the most by which a target may be longer or shorter than its source
  length_weight: 0.17  # rdm's token loss is a sixth of CMLM's, so this keeps their balance
  objective: rdm  # or llada
