# @package _global_
model:
  name: null  # a sequence-to-sequence or causal model of transformers: its name on the hub, or its folder
  revision: null  # a branch, tag or commit; null is the newest
  prefix: null  # put before each source; null takes the one that the checkpoint names for the task, if any
  separator: "\n"  # between the source and the target, for a causal model
  src_lang: null  # codes for a multilingual model; null takes the languages of the corpus
  tgt_lang: null
  lora_rank: 0  # 0 trains the weights themselves
  lora_alpha: 8.0  # an adapter's output is scaled by lora_alpha / lora_rank
  lora_targets: null  # names of linear layers, or all-linear; null takes those that peft has for the family
  freeze: []  # names of parts, or patterns for them, such as encoder or 'block.[0-2]'
  dropout: null  # null keeps the rates of the checkpoint
optim:
  lr: auto  # 3e-4 for T5 and 5e-5 for others, and ten times that with LoRA
  warmup: 0.1
  betas: [0.9, 0.999]
  weight_decay: 0.0
  label_smoothing: 0.0
