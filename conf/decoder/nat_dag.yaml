# @package _global_
defaults:
  - override /search: lookahead

decoder:
  _target_: ablatory.models.DagDecoder
  needs: [absolute_positions]
  provides: [graph, self_attention]
  validate_with: {_target_: ablatory.search.Lookahead, token_weight: 1.0, dedup: false}
  upsample: 4  # vertices for each source token; the paper has 8
  copy_source: true  # a vertex starts from its encoder state; false, as in the paper, from its position alone
  glancing: true
  glancing_ratio: [0.5, 0.1]  # at the start and at the end of training
  glancing_pins: true  # a token that is shown must be written at that vertex
