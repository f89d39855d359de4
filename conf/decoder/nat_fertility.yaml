# @package _global_
defaults:
  - override /search: argmax

decoder:
  _target_: ablatory.models.FertilityDecoder
  needs: [absolute_positions, alignments]
  provides: [parallel, plans, fertility, token_loss, self_attention]
  validate_with: {_target_: ablatory.search.Argmax, dedup: false, blank_penalty: 0.0}
  max_fertility: 49
  fertility_weight: 1.0
  mask_diagonal: true
  positional_attention: true
  glancing: false
  glancing_ratio: [0.5, 0.3]  # at the start and at the end of training
  finetune: false  # a further step, in which the teacher judges the student's own outputs
  finetuning: {weight: 0.25, lr: 1e-4, epochs: 1}
