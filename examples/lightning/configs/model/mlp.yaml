_target_: digits.Classifier
width: 128
depth: 2
dropout: 0.2
optimizer:
  _target_: torch.optim.AdamW
  _partial_: true
  lr: 0.003
