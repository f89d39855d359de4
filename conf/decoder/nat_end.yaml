# @package _global_
defaults:
  - override /search: argmax

decoder:
  _target_: ablatory.models.EndDecoder
  needs: [absolute_positions]
  provides: [parallel, token_loss, self_attention]
  validate_with: {_target_: ablatory.search.Argmax, dedup: false, blank_penalty: 0.0}
  slots_ratio: 1.5  # slots_ratio * source tokens + slots_extra slots, and at most max_slots
  slots_extra: 5
  max_slots: 257
  mask_diagonal: true
  positional_attention: true
  glancing: false
  glancing_ratio: [0.5, 0.3]  # at the start and at the end of training
