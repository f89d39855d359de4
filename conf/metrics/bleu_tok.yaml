bleu_tok:
  _target_: ablatory.metrics.TokenisedBleu
  language: ${data.target}  # for the rules of Moses; null takes those of English
