question: What do depth, width and dropout give a classifier of digits?
lightning: true
config_name: train
seeds: [1, 2, 3, 4, 5]
rows:
  Two layers of 128: {}
  One layer: {model.depth: 1}
  No hidden layer: {model.depth: 0}
  Width 16: {model.width: 16}
  No dropout: {model.dropout: 0.0}
