# @package _global_
defaults:
  - override /search: greedy

decoder:
  _target_: ablatory.models.AutoregressiveDecoder
  provides: [stepwise, rescoring, token_loss, self_attention, reads_summary]
  validate_with:
    _target_: ablatory.search.Greedy
    max_ratio: ${oc.select:data.max_ratio,2.0}
    max_extra: 10
  prefix: false  # with encoder=none, true reads the source in both directions
