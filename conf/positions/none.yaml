_target_: ablatory.nn.Positions
