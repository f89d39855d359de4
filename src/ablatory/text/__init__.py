"""Reading, tokenising and batching parallel text."""
