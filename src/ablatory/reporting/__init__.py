"""From records to a table: the statistics, the warnings, and the pages."""
