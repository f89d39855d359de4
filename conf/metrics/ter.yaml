ter:
  _target_: ablatory.metrics.Ter
