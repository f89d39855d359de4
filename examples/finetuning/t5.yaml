question: How much of t5-small has to be trained to adapt it to image captions?
base:
  data: multi30k
  model: pretrained
  model.name: google-t5/t5-small
  trainer.max_steps: 100  # about an eighth of the corpus
rows:
  All weights: {}
  Frozen encoder: {model.freeze: [encoder]}
  LoRA, rank 4: {model.lora_rank: 4}
  LoRA, rank 16: {model.lora_rank: 16}
  Untrained: {trainer.max_steps: 0}
report: {examples: 0}  # its report is published, and the corpus is not
seeds: [1, 2, 3]
