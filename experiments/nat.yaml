question: On Multi30k en→de, what does non-autoregressive decoding cost, and what does it gain?
base: {data: multi30k, data.tokenized: true}
report: {examples: 0}  # its report is published, and the corpus is not
seeds: [1, 2, 3]
speed: true
rows:
  AT, greedy: {}
  AT, beam 4: {search: beam}
  AT, deep and shallow, distilled: {model.encoder_layers: 5, model.decoder_layers: 1, teacher: at}
  Uniform copy: {decoder: nat_length}
  # As in Gu et al. 2018, these students also start from their teacher's encoder.
  Uniform copy, distilled + teacher's encoder: &taught
    {decoder: nat_length, teacher: at, teacher.init_encoder: true}
  Fertility: {decoder: nat_fertility}
  Fertility, distilled + teacher's encoder: {<<: *taught, decoder: nat_fertility}
  Cut at the end token, distilled + teacher's encoder: {<<: *taught, decoder: nat_end}
  Fertility, distilled + teacher's encoder, fine-tuned: &tuned
    {<<: *taught, decoder: nat_fertility, decoder.finetune: true}
  Fertility, distilled + teacher's encoder, fine-tuned, NPD-10: {<<: *tuned, search: npd}
  CTC with glancing, distilled + teacher's encoder:
    {<<: *taught, decoder: nat_ctc, decoder.glancing: true}
  CMLM, distilled + teacher's encoder: {<<: *taught, decoder: cmlm}
contrasts: [[4, 5], [6, 7], [5, 6], [7, 9], [9, 10]]  # by the rows' places
