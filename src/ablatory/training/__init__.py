"""The Lightning module, its data and its callback. None of them knows an architecture."""
