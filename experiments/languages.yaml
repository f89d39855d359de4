question: How well does one recipe translate from English into French, German and Chinese?
report: {examples: 0}  # its report is published, and the corpus is not
seeds: [1, 2, 3]
columns:  # about 1,400 updates each
  German, Multi30k: {data: multi30k, trainer.max_epochs: 2}
  French, Multi30k: {data: multi30k, data.target: fr, trainer.max_epochs: 2}
  Chinese, Tatoeba: {data: tatoeba, data.target: zh, trainer.max_epochs: 6}
rows:
  Transformer: {}
