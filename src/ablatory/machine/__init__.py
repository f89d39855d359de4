"""The processor, GPUs and memory of the machine. Importing this package imports no torch."""
