# @package _global_
# A generated corpus: toy English into an invented language.
defaults: [files, _self_]

data:
  name: demo
  pairs: 8000  # for training
tokenizer:
  vocab_size: 1000
optim:
  batch_tokens: 400
trainer:
  max_epochs: 4
