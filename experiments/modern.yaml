question: Which parts of the fast preset earn their place, in two epochs?
base:
  data: multi30k
  data.tokenized: true
  optim.warmup: 0.12
  optim.batch_tokens: 900
  trainer.max_epochs: 2
design: leave_one_out
parts:  # with the warm-up and the batch above, and a tenth more training, they are preset=fast
  Muon: {optim: muon, optim.lr: 8e-3}  # Adam keeps the rate that was tuned for it
  RoPE: {positions: rope}
  SwiGLU: {feed_forward: swiglu, model.ffn: 176}
  post-norm: {model.norm: post}
  no biases: {model.bias: false}
  8,000 pieces: {tokenizer.vocab_size: 8000}
rows:  # Adam is unstable with post-norm, so Muon's own gain shows only without that
  − Muon − post-norm:
    {positions: rope, feed_forward: swiglu, model.ffn: 176, model.bias: false, tokenizer.vocab_size: 8000}
contrasts: [[− post-norm, − Muon − post-norm]]
seeds: [1, 2, 3]
report: {examples: 0}
