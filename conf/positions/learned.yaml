_target_: ablatory.nn.Learned
max_length: 512
provides: [absolute_positions]
