# @package _global_
# The size of `tiny` with a gated feed-forward sublayer, at the rate that suits Muon.
defaults: [tiny@model, _self_]

model:
  ffn: 176
  norm: post
  bias: false
optim:
  lr: 8e-3
