question: What did each step from a bag of words to the Transformer bring?
base: {data: multi30k, data.tokenized: true, trainer.max_epochs: 2}
report: {examples: 0}  # its report is published, and the corpus is not
seeds: [1, 2, 3]
lengths: [10, 15, 20]
speed: true
rows:
  Transformer: {}
  Bag of words: {encoder: ffn, decoder: lstm, attention: none, positions: none, decoder.summary: every}
  LSTM without attention: {encoder: lstm, decoder: lstm, attention: none, positions: none, decoder.summary: every}
  LSTM with attention: {encoder: lstm, decoder: lstm, positions: none}
  CNN: {encoder: cnn, decoder: cnn, positions: learned}
contrasts: [[Bag of words, LSTM without attention], [LSTM without attention, LSTM with attention]]
