"""What every encoder, decoder, position encoding and attention score must do."""
