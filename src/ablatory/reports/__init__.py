"""A table's numbers as pages, tables and plots, in a folder that outlives the store."""
