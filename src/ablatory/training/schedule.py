import math

from ablatory.hyperparameters import Optim


def learning_rate(optim: Optim, update: int, total: int) -> float:
    """The rate for an update, counted from 0, of `total`."""
    warmup = max(1, round(optim.warmup * total if optim.warmup < 1 else optim.warmup))
    if update < warmup:
        return optim.lr * (update + 1) / warmup
    left = (total - update) / (total - warmup + 1)
    factors = {
        "linear": left,
        "cosine": (1 - math.cos(math.pi * left)) / 2,
        "inverse_sqrt": math.sqrt(warmup / (update + 1)),
        "constant": 1.0,
    }
    return optim.lr * factors[optim.schedule]
