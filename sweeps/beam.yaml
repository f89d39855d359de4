# All trials share one training, that of the second row of experiments/best.yaml over 30 epochs.
question: Which beam and length penalty suit the default model with RoPE on Multi30k en→de?
base:
  data: multi30k
  data.tokenized: true
  positions: rope
  model.dropout: 0.1
  optim.batch_tokens: 2048
  optim.warmup: 0.1
  trainer.max_epochs: 30
  trainer.average: 5
  trainer.monitor: loss
  trainer.bleu_curve: false
  search: beam
sampler: grid
space:
  search.beam_size: choice(5, 10)
  search.length_penalty: choice(0.6, 1.0, 1.4, 1.8)
