question: On a generated toy language pair, does a Transformer need to be told the word order?
base:
  data: demo
  model.width: 64
  model.ffn: 128
  model.encoder_layers: 2
vary:
  positions: [sinusoidal, none, rope]
seeds: [1, 2, 3]
