"""The learning rate of each update. It depends on nothing else, so a resumed run needs no state."""

import math
from collections.abc import Callable

import torch
from hydra.utils import get_object

from ablatory.config.components import Component
from ablatory.errors import InputError
from ablatory.hyperparameters import Optim


def schedule_of(optim: Optim, total: int) -> Callable[[int], float]:
    """Return the rate as a function of the update, counted from 0, of `total`."""
    warmup = round(optim.warmup * total if optim.warmup < 1 else optim.warmup)
    if isinstance(optim.schedule, Component):
        own = _own_factors(optim.schedule, optim.lr, max(1, total - warmup))
        return lambda at: optim.lr * ((at + 1) / warmup if at < warmup else own[at - warmup])
    return lambda at: _packaged_rate(optim, at, max(1, warmup), total)


def _packaged_rate(optim: Optim, update: int, warmup: int, total: int) -> float:
    if update < warmup:
        return optim.lr * (update + 1) / warmup
    left = (total - update) / (total - warmup + 1)
    falling = min(optim.cooldown * total, total - warmup)
    factors = {
        "linear": left,
        "cosine": (1 - math.cos(math.pi * left)) / 2,
        "inverse_sqrt": math.sqrt(warmup / (update + 1)),
        "constant": 1.0,
        "wsd": 1 - math.sqrt(max(0.0, 1 - (total - update) / (falling + 1))),
    }
    return optim.lr * factors[str(optim.schedule)]


def _own_factors(schedule: Component, lr: float, count: int) -> list[float]:
    """Play a user's schedule, or one of torch's, through the updates after the warm-up."""
    kind, schedulers = get_object(schedule.target), torch.optim.lr_scheduler
    if not (isinstance(kind, type) and issubclass(kind, schedulers.LRScheduler)):
        factor = schedule.build()
        return [float(factor(update, count)) for update in range(count)]
    if issubclass(kind, schedulers.ReduceLROnPlateau):
        raise InputError("optim.schedule cannot depend on validation; choose another scheduler")
    stand_in = torch.optim.SGD([torch.zeros(1)], lr)
    scheduler, factors = schedule.build(stand_in), list[float]()
    for update in range(count):
        if update:
            stand_in.step()
            scheduler.step()
        factors.append(stand_in.param_groups[0]["lr"] / lr)
    return factors
