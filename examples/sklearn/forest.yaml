question: How deep and how many must the trees be?
script: python train.py
seeds: [1, 2, 3]
vary:
  max_depth: [null, 6, 3]
  trees: [50, 5]
