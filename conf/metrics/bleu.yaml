bleu:
  _target_: ablatory.metrics.Bleu
  tokenize: null  # one of sacrebleu's; null suits the target language
