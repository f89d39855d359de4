# A later file's values win, and a file can only choose groups that stand before it.
defaults:
  - _self_
  - tokenizer: bpe
  - attention: scaled_dot
  - positions: sinusoidal
  - norm: layer
  - feed_forward: plain
  - encoder: transformer
  - optim: adam
  - model: tiny
  - teacher: none
  - trainer: auto
  - callbacks: none
  - metrics: [bleu, chrf, ter]
  - launcher: local
  - logger: wandb
  - search: greedy
  - decoder: at
  - preset: none
  - task: translation  # chosen by the corpus, or by data.task
  - data: demo

seed: 1
optim:  # the keys that every optimiser has
  lr: 4e-3  # the peak
  warmup: 0.2  # below 1, a share of all updates; otherwise a number of them
  schedule: linear  # after the warm-up: linear, cosine, inverse_sqrt, constant, wsd, or a _target_
  cooldown: 0.2  # the share of all updates in which wsd falls to zero
  weight_decay: 0.0  # on matrices only
  label_smoothing: 0.1
  batch_tokens: 700  # real target tokens, over all devices
  # R-Drop (Liang et al. 2021): the weight of the mean KL divergence between two passes under
  # different dropout. The paper's alpha is twice this. Only for a stepwise decoder with the usual loss.
  rdrop: 0.0
  # BPE dropout (Provilkov et al. 2020): the chance that a merge is skipped when a training pair is
  # split again. Batches keep their sentences, and so hold more tokens. Not with nat_fertility.
  bpe_dropout: 0.0
