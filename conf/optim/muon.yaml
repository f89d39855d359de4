_target_: ablatory.training.optimizers.Muon
weight_decay: 0.06  # decoupled; a step takes off optim.lr times this, from Adam's matrices too
momentum: 0.88
ns_steps: 4  # of the Newton-Schulz iteration
adam_ratio: 1.2  # Adam trains embeddings, output layers and vectors, at this multiple of optim.lr
betas: [0.9, 0.98]
eps: 1e-8
