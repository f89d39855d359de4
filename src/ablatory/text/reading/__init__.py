"""Users' files in every format: from bytes to text, to a table, to the columns that are wanted."""
