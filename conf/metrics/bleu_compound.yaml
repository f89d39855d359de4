bleu_compound:
  _target_: ablatory.metrics.CompoundBleu
  language: ${data.target}  # for the rules of Moses; null takes those of English
