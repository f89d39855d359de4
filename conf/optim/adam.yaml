_target_: ablatory.training.optimizers.AdamW
weight_decay: 0.2  # decoupled
betas: [0.9, 0.98]
eps: 1e-8
