lr: 4e-3  # the peak
warmup: 0.2  # below 1, a share of all updates; otherwise a number of them
schedule: linear  # after the warm-up: linear, cosine, inverse_sqrt or constant
betas: [0.9, 0.98]
eps: 1e-8
weight_decay: 0.2  # decoupled, on matrices only
label_smoothing: 0.1
batch_tokens: 700  # real target tokens
rdrop: 0.0  # the weight of the divergence between two passes under different dropout
bpe_dropout: 0.0  # the chance that a merge is skipped when a training pair is split again
