"""A Slurm cluster as workers: one job for each step."""
