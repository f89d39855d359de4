kind: char
vocab_size: auto  # a ceiling, shared by both languages; 4000, or more for your own Chinese text
