defaults: [bpe, _self_]

vocab_size: 8000
