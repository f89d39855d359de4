question: On a generated toy language pair, does a Transformer need to be told the word order?
base:
  data: demo
  preset: fast
  model.width: 64
  model.ffn: 88
  model.encoder_layers: 2
  trainer.max_epochs: 2
vary:
  positions: [sinusoidal, none, rope]
seeds: [1, 2, 3]
