kind: at
overrides: null  # those of the teacher; null takes the ones that all rows share
seed: null  # one teacher for all seeds; null gives each seed its own
distil: true  # train on the outputs of the teacher, in place of the references
beam_size: 1  # for those outputs
engine: torch  # or ctranslate2, ctranslate2_int8
init_encoder: false  # true starts from its encoder and embeddings
word_weight: 0.0  # the share of the token loss that imitates its probabilities
