kind: huggingface
name: null  # a sequence-to-sequence model: its name on the hub, or its folder
prefix: ""  # put before each source, as T5 needs
src_lang: null  # codes for a multilingual model; null takes the languages of the corpus
tgt_lang: null
beam_size: 1
