"""The pages and figures of `inspect`."""
