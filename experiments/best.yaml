question: How far can a tiny Transformer go on Multi30k en→de?
base:
  data: multi30k
  data.tokenized: true
  trainer.monitor: loss
  trainer.bleu_curve: false
  search: beam
report: {examples: 0}  # its report is published, and the corpus is not
seeds: [1, 2]
rows:
  # The recipe of Wu et al. 2021, which ran in fairseq. This one differs in:
  # - the vocabulary, which is 10,000 SentencePiece pieces in place of 10,000 merges,
  #   and splits words at punctuation;
  # - the first weights, which are smaller in the embeddings and in each sublayer's output;
  # - the start token, which is not the end token, and the order and offset of the sinusoids;
  # - an update, which is one batch sorted by target length in place of two sorted by source length;
  # - patience, which watches the loss without label smoothing;
  # - the beam, where a hypothesis that ends takes up a place for that step, and which stops only
  #   when no better one can come.
  Transformer-tiny:
    tokenizer.vocab_size: 10000
    model.encoder_layers: 4
    model.decoder_layers: 4
    model.norm: post
    model.dropout: 0.3
    optim.lr: 5.0e-3
    optim.warmup: 2000
    optim.schedule: inverse_sqrt
    optim.weight_decay: 0.0
    optim.batch_tokens: 6940  # the real target tokens in the paper's two batches of 4,096 padded ones
    trainer.max_steps: 8000
    trainer.gradient_clip_val: 25
    trainer.patience: 10
    trainer.keep: last
    trainer.average: 10
    search.beam_size: 5
  # The sweep `regularisers` chose its dropout over 20 epochs, and `beam` its search over 30, both on
  # validation data with seed 1. Both seeds' validation BLEU chose 42 epochs over 30. No sweep
  # chose its positions, size, batch, warm-up or averaging.
  Smaller, with RoPE:
    positions: rope
    model.dropout: 0.1
    optim.batch_tokens: 2048
    optim.warmup: 0.1
    trainer.max_epochs: 42
    trainer.average: 5
    search.beam_size: 10
  # The parts of preset=fast that gain, in a model of nearly Transformer-tiny's size. It is the only
  # setting of these that was tried, and it was kept for seed 1's validation BLEU.
  Muon and RoPE:
    optim: muon
    optim.lr: 8e-3
    optim.weight_decay: 0.1
    optim.batch_tokens: 2048
    optim.warmup: 0.05
    positions: rope
    tokenizer.vocab_size: 8000
    model.layers: 4
    model.norm: post
    model.dropout: 0.25
    trainer.max_epochs: 32
    trainer.keep: last
    trainer.average: 3
    search.beam_size: 10
quoted:
  Wu et al. 2021: {bleu: 41.02}
