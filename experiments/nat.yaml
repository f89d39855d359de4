question: On Multi30k en→de, what does non-autoregressive decoding cost, and what does it gain?
base: {data: multi30k, data.tokenized: true}
report: {examples: 0}  # its report is published, and the corpus is not
seeds: [1, 2, 3]
speed: true
rows:
  AT, greedy: {}
  AT, beam 4: {search: beam}
  AT, deep and shallow, distilled:
    {model.encoder_layers: 5, model.decoder_layers: 1, teacher: at, teacher.init_encoder: false}
  Uniform copy: {decoder: nat_length}
  Uniform copy, distilled: {decoder: nat_length, teacher: at}
  Fertility: {decoder: nat_fertility}
  Fertility, distilled: {decoder: nat_fertility, teacher: at}
  Cut at the end token, distilled: {decoder: nat_end, teacher: at}
  Fertility, fine-tuned: {decoder: nat_fertility, teacher: at, decoder.finetune: true}
  Fertility, fine-tuned, NPD-10:
    {decoder: nat_fertility, teacher: at, decoder.finetune: true, search: npd}
  CTC with glancing, distilled: {decoder: nat_ctc, decoder.glancing: true, teacher: at}
  CMLM, distilled: {decoder: cmlm, teacher: at}
contrasts:
  - [Uniform copy, "Uniform copy, distilled"]
  - [Fertility, "Fertility, distilled"]
  - ["Uniform copy, distilled", Fertility]
  - ["Fertility, distilled", "Fertility, fine-tuned"]
  - ["Fertility, fine-tuned", "Fertility, fine-tuned, NPD-10"]
