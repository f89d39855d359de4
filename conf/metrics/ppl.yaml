ppl:
  _target_: ablatory.metrics.Perplexity
