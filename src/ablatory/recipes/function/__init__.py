"""A user's Python function as a run of one step."""
