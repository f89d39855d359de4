# Table 3 of Vaswani et al. 2017 at a quarter of its width, with the recipe of preset=fast.
question: How do heads, key width, size and regularisation change a small Transformer on Multi30k en→de?
base:
  data: multi30k
  data.tokenized: true
  preset: fast
  positions: sinusoidal
  feed_forward: plain
  model.layers: 2
  model.ffn: 256
  model.dropout: 0.05
  metrics: [bleu, ppl]
seeds: [1, 2]
margin: 1.0
rows:
  base: {}
groups:
  (A):
    1 head: {attention.heads: 1}
    2 heads: {attention.heads: 2}
    8 heads: {attention.heads: 8}
    16 heads: {attention.heads: 16}
  (B):
    keys of 8: {attention.key_width: 8}
    keys of 16: {attention.key_width: 16}
  (C):
    1 layer: {model.layers: 1}
    3 layers: {model.layers: 3}
    4 layers: {model.layers: 4}
    width 64: {model.width: 64}
    width 256: {model.width: 256}
    feed-forward 128: {model.ffn: 128}
    feed-forward 512: {model.ffn: 512}
  (D):
    no dropout: {model.dropout: 0.0}
    dropout 0.1: {model.dropout: 0.1}
    no smoothing: {optim.label_smoothing: 0.0}
    smoothing 0.2: {optim.label_smoothing: 0.2}
  (E):
    learned positions: {positions: learned}
  big:
    big: {model.width: 256, model.ffn: 512, attention.heads: 8, model.dropout: 0.1, trainer.max_epochs: 6}
report:
  examples: 0  # its report is published, and the corpus is not
  split: valid  # as in the paper
  settings:
    model.layers: N
    model.width: d_model
    model.ffn: d_ff
    attention.heads: h
    attention.key_width: d_k
    attention.value_width: d_v
    model.dropout: P_drop
    optim.label_smoothing: ε_ls
    positions: positions
    trainer.max_epochs: epochs
  columns: [ppl, bleu, delta, params]
  digits: {bleu: 1, ppl: 2}
  latex:
    N: '$N$'
    d_model: '$d_\mathrm{model}$'
    d_ff: '$d_\mathrm{ff}$'
    h: '$h$'
    d_k: '$d_k$'
    d_v: '$d_v$'
    P_drop: '$P_\mathrm{drop}$'
    ε_ls: '$\epsilon_\mathrm{ls}$'
