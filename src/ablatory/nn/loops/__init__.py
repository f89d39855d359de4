"""What lies between matrix products on a CPU, as loops that Numba compiles.

Torch makes a pass over memory for each operation, and is slow on rows as short as a sentence. Each
loop here does the work of several in one pass, in float32 whatever it reads and writes.
"""
