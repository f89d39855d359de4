# NOT YET RUN: the settings follow fairseq's transformer_iwslt_de_en, and no score has been measured.
# It reads the folder that fairseq's examples/translation/prepare-iwslt14.sh leaves.
question: On IWSLT14 de→en, do relative and rotary positions beat sinusoids?
base:
  data: files
  data.source: de
  data.target: en
  data.train: iwslt14.tokenized.de-en/train
  data.valid: iwslt14.tokenized.de-en/valid
  data.test: iwslt14.tokenized.de-en/test
  data.tokenized: true
  tokenizer: pretokenized
  model: base
  model.ffn: 1024
  model.dropout: 0.3
  attention.heads: 4
  optim.lr: 5.0e-4
  optim.warmup: 4000
  optim.schedule: inverse_sqrt
  optim.weight_decay: 1.0e-4
  optim.batch_tokens: 4096
  trainer.max_epochs: 50
  trainer.gradient_clip_val: null
  search: beam
  search.beam_size: 5
  metrics: [bleu_tok, bleu_detok]
vary:
  positions: [sinusoidal, relative, rope]
seeds: [1, 2, 3]
