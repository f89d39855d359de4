defaults:
  - _self_
  - data: digits
  - model: mlp

trainer:
  _target_: lightning.Trainer
  max_epochs: 60

callbacks:
  best:
    _target_: lightning.pytorch.callbacks.ModelCheckpoint
    monitor: val/accuracy
    mode: max
