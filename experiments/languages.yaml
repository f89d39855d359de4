question: How well does one recipe translate from English into French, German and Chinese?
base: {trainer.max_epochs: 2}
report: {examples: 0}  # its report is published, and the corpus is not
seeds: [1, 2, 3]
rows:
  German, Multi30k: {data: multi30k}
  French, Multi30k: {data: multi30k, data.target: fr}
  Chinese, Tatoeba: {data: tatoeba, data.target: zh}
