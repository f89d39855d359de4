# @package _global_
defaults: [files, _self_]

data:
  name: multi30k
  source: en
  target: de
