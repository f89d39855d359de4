"""Rows by seeds: which runs answer a question, and seeing them through."""
