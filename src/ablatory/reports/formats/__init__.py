"""A report's files, one module for each format. In all of them, users' text stays text."""
