"""A run as a chain of cached steps: their ids, the store, and how each is made."""
