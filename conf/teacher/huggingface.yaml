kind: huggingface
name: null  # a sequence-to-sequence model: its name on the hub, or its folder
prefix: ""  # put before each source, as T5 needs
beam_size: 1
