# @package _global_
defaults:
  - override /search: mask_predict

decoder:
  _target_: ablatory.models.MaskedDecoder
  needs: [absolute_positions]
  provides: [parallel, plans, refinement, token_loss, self_attention]
  validate_with: {_target_: ablatory.search.Argmax, dedup: false, blank_penalty: 0.0}
  max_offset: 256  # the most by which a target may be longer or shorter than its source
  length_weight: 1.0
