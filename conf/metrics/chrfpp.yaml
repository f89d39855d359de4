chrfpp:
  _target_: ablatory.metrics.Chrf
  word_order: 2
