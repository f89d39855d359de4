word_dropout:
  _target_: ablatory.training.own_callbacks.WordDropout
  needs: [words]
  rate: 0.1  # the chance that a source token is replaced by the unknown token
