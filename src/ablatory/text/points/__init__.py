"""The tasks of Vinyals et al. 2015: sets of points in, sequences of their numbers out."""
