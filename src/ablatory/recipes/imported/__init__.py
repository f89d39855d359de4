"""Results that exist already, in a spreadsheet or in W&B, as the rows of a table."""
