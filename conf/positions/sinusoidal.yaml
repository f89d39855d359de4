_target_: ablatory.nn.Sinusoidal
base: 10000.0
provides: [absolute_positions]
