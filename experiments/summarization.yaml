question: What do copying and coverage bring to a summariser, in Chinese and in English?
base:
  trainer.max_epochs: 2
  trainer.keep: last  # an earlier checkpoint would not have had the coverage loss
report: {examples: 0}  # its report is published, and the corpus is not
seeds: [1, 2, 3]
columns:
  Chinese, CSL: {data: csl}
  English, SciTLDR: {data: scitldr}
rows:
  No copying: {}
  Copying: {decoder: pointer_generator}
  Copying and coverage: {decoder: pointer_generator, decoder.coverage: true}
contrasts: [[Copying, Copying and coverage]]
