# What the runs of every recipe have.
defaults:
  - _self_
  - launcher: local
  - logger: wandb

seed: 1
