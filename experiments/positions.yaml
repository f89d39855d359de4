question: Which position encoding is best, and which still works on sources longer than any in training?
base: {data: multi30k, data.tokenized: true, data.train_words: 15, trainer.max_epochs: 2}
vary:
  positions: [sinusoidal, none, learned, relative, t5, rope, alibi, complex]
report: {examples: 0}  # its report is published, and the corpus is not
seeds: [1, 2, 3]
lengths: [10, 15, 20]
