accelerator: auto
devices: 1
num_nodes: 1
precision: auto  # or 32-true, bf16-mixed, 16-mixed
max_epochs: auto  # 6, or more for a small corpus
max_steps: null  # set alone, either limit lifts the other
accumulate_grad_batches: 1
gradient_clip_val: 1.0
validate_every: null  # updates; null is once an epoch
monitor: bleu  # or another metric, or loss; always on the validation split
bleu_curve: true  # BLEU and chrF at each validation; without them, monitor=loss decodes nothing
patience: null  # stop after this many validations without a new best
keep: best  # or last
average: 1  # the final weights are the mean of this many best, or last, checkpoints
ema: 0.0  # above 0, the decay of a moving average of the weights, which is validated and kept
init_from: null  # a run whose weights and tokenizer to start from
checkpoint_seconds: 60
cuda_graphs: false  # true replays recorded passes on a GPU; experimental
