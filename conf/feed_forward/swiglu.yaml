_target_: ablatory.nn.GatedFeedForward
activation: silu
