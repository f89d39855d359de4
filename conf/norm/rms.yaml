_target_: ablatory.nn.RMSNorm
