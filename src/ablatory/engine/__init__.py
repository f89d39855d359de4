"""Runs as cached steps: their ids, the store, the workers that make them, and W&B."""
