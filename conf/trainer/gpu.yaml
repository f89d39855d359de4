defaults: [auto, _self_]

accelerator: gpu
