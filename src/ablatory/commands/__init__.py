"""One function for each command. It returns what `--json` prints."""
