kind: pretokenized  # the text is in subword-nmt's or SentencePiece's pieces, or in words
vocab_size: null  # a ceiling; null keeps every piece
dictionary: null  # fairseq's dict.txt, or one for each side; null counts the training text
model: null  # a SentencePiece model, with which raw text can be given too
