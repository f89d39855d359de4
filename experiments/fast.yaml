question: Does the fast preset reach the default's BLEU, also on a language that did not choose it?
base: {data: multi30k, data.tokenized: true}
rows:
  Default: {}
  Fast preset: {preset: fast}
vary: {data.target: [de, fr]}
columns: data.target
seeds: [1, 2, 3]
report: {examples: 0}
