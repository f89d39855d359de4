width: 128
ffn: 256
encoder_layers: 3
decoder_layers: 2
layers: null  # sets both of those
dropout: auto  # 0, or more where a small corpus gets many epochs; raise it when you train for longer
norm: pre  # or post, or none
residual: true  # false removes the connections
feed_forward: true  # false removes the sublayer
activation: relu  # or gelu, silu, tanh
tied_embeddings: all  # one matrix for source, target and output; or decoder, or none
shared_layers: false  # true gives all of a stack's layers the same weights
bias: true  # false removes the biases of linear layers and norms
