# @package _global_
# The quickest way to a good model. A `model` or `tokenizer` that you type replaces the one here whole.
defaults:
  - override /tokenizer: bpe_8k
  - override /positions: rope
  - override /feed_forward: swiglu
  - override /optim: muon
  - override /model: tiny_fast

optim:
  warmup: 0.12
  batch_tokens: 900
trainer:
  usual_epochs: 2.2
