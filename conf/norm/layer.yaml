_target_: ablatory.nn.LayerNorm
