question: On Multi30k en→de, do more attention heads help, and does the position encoding matter?
base: {data: multi30k, data.tokenized: true}
vary:
  attention.heads: [4, 1, 2, 8]
  positions: [sinusoidal, none, learned, rope]
design: one_at_a_time
report: {examples: 0}  # its report is published, and the corpus is not
seeds: [1, 2, 3]
