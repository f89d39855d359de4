# @package _global_
defaults:
  - override /search: argmax

decoder:
  _target_: ablatory.models.LengthDecoder
  needs: [absolute_positions]
  provides: [parallel, plans, token_loss, self_attention]
  validate_with: {_target_: ablatory.search.Argmax, dedup: false, blank_penalty: 0.0}
  max_offset: 256  # the most by which a target may be longer or shorter than its source
  length_weight: 1.0
  mask_diagonal: true
  positional_attention: true
  glancing: false
  glancing_ratio: [0.5, 0.3]  # at the start and at the end of training
