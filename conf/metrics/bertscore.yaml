bertscore:
  _target_: ablatory.metrics.BertScore
  needs: [device]
  model: google-bert/bert-base-multilingual-cased  # for English, papers take FacebookAI/roberta-large
  layer: null  # null is the one that the metric's authors chose for that model
