mode: auto  # online if you have logged in, else offline; or say online, offline or disabled
project: null  # null is $WANDB_PROJECT, or else "ablatory"
entity: null
