_target_: ablatory.nn.Rotary
base: 10000.0
needs: [self_attention]
provides: [absolute_positions]  # a decoder that needs those gets sinusoids too
