# Trials have equal epochs and not equal time: R-Drop passes each batch twice, and BPE dropout lengthens it.
question: Which regulariser suits a longer training on Multi30k en→de?
base:
  data: multi30k
  data.tokenized: true
  positions: rope
  model.dropout: 0.1
  optim.batch_tokens: 2048
  optim.warmup: 0.1
  trainer.max_epochs: 20
  trainer.monitor: loss
  trainer.bleu_curve: false
  search: beam
  search.beam_size: 5
sampler: grid
space:
  optim.bpe_dropout: choice(0.1, 0.0)
when:
  optim.bpe_dropout=0.0:
    optim.rdrop: choice(2.5, 0.0)
    model.dropout: choice(0.1, 0.2)
