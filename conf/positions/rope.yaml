_target_: ablatory.nn.Rotary
base: 10000.0
needs: [self_attention]
provides: [absolute_positions, slot_sinusoids]  # a decoder that needs the first gets the second
