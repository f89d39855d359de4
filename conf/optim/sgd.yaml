_target_: ablatory.training.optimizers.SGD
lr: 0.3
momentum: 0.9
nesterov: true
