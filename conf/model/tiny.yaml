width: 128
ffn: 256
encoder_layers: 3
decoder_layers: 2
dropout: 0.0  # best for six epochs; raise it when you train for longer
norm: pre
