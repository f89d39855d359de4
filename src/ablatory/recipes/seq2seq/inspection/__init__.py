"""Looking inside a trained run: its attention on a sentence, and what its heads are worth."""
