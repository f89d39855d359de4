question: Which settings suit Muon in one epoch of a model with RoPE and SwiGLU?
base:
  data: multi30k
  data.tokenized: true
  metrics: [bleu]
  optim: muon
  optim.ns_steps: 4
  positions: rope
  feed_forward: swiglu
  model.ffn: 176
  model.bias: false
  tokenizer.vocab_size: 8000
  trainer.max_epochs: 1
  trainer.monitor: loss
  trainer.bleu_curve: false
objective: loss
sampler: qmc
trials: 14
space:
  optim.lr: tag(log, interval(3e-3, 1.4e-2))
  optim.adam_ratio: tag(log, interval(1, 6))
  optim.momentum: interval(0.75, 0.95)
  optim.warmup: tag(log, interval(0.02, 0.3))
  optim.weight_decay: interval(0, 0.2)
  optim.batch_tokens: range(500, 1101, 100)
