"""An exponential moving average of a model's weights."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from ablatory.training.checkpoints import Weights


class MovingAverage:
    """Averages the trained parameters. With a decay of 0 it holds none, and does nothing."""

    def __init__(self, model: nn.Module, decay: float) -> None:
        self.decay = decay
        self.parameters = {k: x for k, x in model.named_parameters() if decay and x.requires_grad}
        self.means: Weights = {name: x.detach().clone() for name, x in self.parameters.items()}

    @torch.no_grad()
    def update_average(self, updates: int) -> None:
        """Add the weights after that many updates. As in Adam's means, the start has no share."""
        if self.means:
            share = (1 - self.decay) / (1 - self.decay**updates)
            torch._foreach_lerp_(list(self.means.values()), list(self.parameters.values()), share)

    def load(self, means: Weights) -> None:
        for name, mean in self.means.items():
            mean.copy_(means[name])

    @contextmanager
    def in_place(self) -> Iterator[None]:
        """Give the model the averaged weights for a while."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    @torch.no_grad()
    def _swap(self) -> None:
        # By copying, since a CUDA graph and DDP hold on to a parameter's memory.
        for name, parameter in self.parameters.items():
            held = parameter.clone()
            parameter.copy_(self.means[name])
            self.means[name].copy_(held)
