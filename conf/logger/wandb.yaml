mode: auto  # online if you have logged in, else offline; or say online, offline or disabled
project: null  # null is $WANDB_PROJECT, or else "ablatory"
entity: null
samples: auto  # whether validation sentences are sent; auto sends those of named corpora only
