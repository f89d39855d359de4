"""Pretrained models of transformers, which train and search as the packaged models do."""
