# NOT YET RUN: the settings follow the base model of Vaswani et al. (2017), and no score has been measured.
# It reads the folder that fairseq's examples/translation/prepare-wmt14en2de.sh --icml17 leaves.
question: On WMT14 en→de, do relative and rotary positions beat sinusoids?
base:
  data: files
  data.source: en
  data.target: de
  data.train: wmt14_en_de/train
  data.valid: wmt14_en_de/valid
  data.test: wmt14_en_de/test
  data.tokenized: true
  tokenizer: pretokenized
  model: base
  optim.lr: 7.0e-4
  optim.warmup: 4000
  optim.schedule: inverse_sqrt
  optim.eps: 1.0e-9
  optim.weight_decay: 0.0
  optim.batch_tokens: 6250
  trainer.accumulate_grad_batches: 4  # 25,000 target tokens an update
  trainer.max_steps: 100000
  trainer.gradient_clip_val: null
  trainer.validate_every: 1500
  trainer.keep: last
  trainer.average: 5
  search: beam
  search.length_penalty: 0.6
  metrics: [bleu_compound, bleu_tok, bleu_detok]
vary:
  positions: [sinusoidal, relative, rope]
seeds: [1, 2, 3]
