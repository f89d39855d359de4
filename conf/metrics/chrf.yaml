chrf:
  _target_: ablatory.metrics.Chrf
