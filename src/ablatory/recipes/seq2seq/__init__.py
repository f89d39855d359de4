"""Training, decoding and scoring the sequence library's models."""
