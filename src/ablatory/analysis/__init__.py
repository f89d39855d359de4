"""From runs' results to a table's numbers: the tests, the verdicts and the warnings."""
