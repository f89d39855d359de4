_target_: ablatory.nn.Rotary
base: 10000.0
needs: [self_attention]
