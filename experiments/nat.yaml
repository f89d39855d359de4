question: On Multi30k en→de, what does non-autoregressive decoding cost, and what does it gain?
base:
  data: multi30k
  data.tokenized: true
  preset: fast
  model.dropout: 0.05
  trainer.max_epochs: 4
  trainer.keep: last  # validation takes one pass, which says little of an iterative search
report: {examples: 0}  # its report is published, and the corpus is not
seeds: [1, 2, 3]
speed: true
rows:
  AT, greedy: {}
  AT, beam 4: {search: beam}
  AT, greedy on CTranslate2: {search: ctranslate2}
  Uniform copy: {decoder: nat_length}
  # As in Gu et al. 2018, these students also start from their teacher's encoder.
  Uniform copy, distilled + teacher's encoder: &taught
    {decoder: nat_length, teacher: at, teacher.init_encoder: true}
  Fertility: {decoder: nat_fertility}
  Fertility, distilled: {decoder: nat_fertility, teacher: at}
  Fertility, distilled + teacher's encoder: {<<: *taught, decoder: nat_fertility}
  Fertility, distilled + teacher's encoder, fine-tuned: &tuned
    {<<: *taught, decoder: nat_fertility, decoder.finetune: true}
  Fertility, distilled + teacher's encoder, fine-tuned, NPD-10: {<<: *tuned, search: npd}
  CTC with glancing, distilled: {decoder: nat_ctc, decoder.glancing: true, teacher: at}
  DAG: {decoder: nat_dag}
  # The penalty was chosen on validation data. At 2, outputs get far too long.
  DAG, Viterbi: &viterbi {decoder: nat_dag, search: viterbi, search.length_penalty: 1.5}
  DAG, distilled: &dag {decoder: nat_dag, teacher: at}
  DAG, distilled, Viterbi: {<<: *viterbi, teacher: at}
  CMLM, distilled: {decoder: cmlm, teacher: at}
  Diffusion, distilled: {decoder: diffusion, teacher: at}
  AT, greedy with the distilled DAG's drafts: {search: speculative, search.overrides: *dag}
# By the rows' places: each step of Gu's recipe, distilling a DAG, and diffusion against CMLM.
contrasts: [[4, 5], [6, 7], [7, 8], [8, 9], [9, 10], [12, 14], [16, 17]]
