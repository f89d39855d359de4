# @package _global_
# The quickest way to a good model. reports/modern takes it apart.
defaults:
  - override /positions: rope
  - override /feed_forward: swiglu
  - override /optim: muon

model:
  ffn: 176
  bias: false
optim:
  lr: 7e-3
  warmup: 0.1
  batch_tokens: 1400
