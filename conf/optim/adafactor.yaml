_target_: ablatory.training.optimizers.Adafactor
lr: 0.05  # relative to a parameter's root mean square
beta2_decay: -0.8
