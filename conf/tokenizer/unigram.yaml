kind: unigram
vocab_size: 4000  # a ceiling, shared by both languages
