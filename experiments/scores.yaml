question: Does the attention score matter, with narrow heads (16) and with one wide head (128)?
base: {data: multi30k, data.tokenized: true, trainer.max_epochs: 2}
vary:
  attention.heads: [8, 1]
  attention: [scaled_dot, dot, cosine, general, additive]
design: grid
report: {examples: 0}  # its report is published, and the corpus is not
seeds: [1, 2, 3]
