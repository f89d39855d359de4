bleu_detok:
  _target_: ablatory.metrics.DetokenisedBleu
  language: ${data.target}  # for the rules of Moses; null takes those of English
