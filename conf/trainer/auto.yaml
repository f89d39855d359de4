accelerator: auto
devices: 1
num_nodes: 1
# Or 32-true, bf16-mixed, 16-mixed. auto is bf16 where that is faster (recent GPUs, Intel's AMX,
# AMD's AVX-512), and else float16 on a GPU and float32 on a CPU or for a pretrained model.
precision: auto
max_epochs: auto  # usual_epochs, or more for a small corpus; it may be a fraction
usual_epochs: 6
max_steps: null  # set alone, either limit lifts the other
accumulate_grad_batches: 1  # batches in an update
gradient_clip_val: 1.0  # the largest norm; null for none
validate_every: null  # updates; null is once an epoch
monitor: bleu  # or another metric, or loss; always on the validation split
bleu_curve: true  # BLEU and chrF at each validation; without them, monitor=loss decodes nothing
patience: null  # stop after this many validations without a new best
keep: best  # or last
average: 1  # the final weights are the mean of this many best, or last, checkpoints
# Above 0, the decay of a moving average of the weights, which is validated and kept.
# Choose 1 / (1 - ema) near a tenth of the updates.
ema: 0.0
init_from: null  # a run whose weights and tokenizer to start from
checkpoint_seconds: 60  # the most work that a kill can lose
cuda_graphs: false  # true replays recorded passes on a GPU; experimental
