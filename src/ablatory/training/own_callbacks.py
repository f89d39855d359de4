"""The `callbacks` group: Lightning's and the user's, and those that change a batch."""

from collections.abc import Sequence

import pytorch_lightning as pl
import torch

from ablatory.config.components import Component
from ablatory.config.settings import Share
from ablatory.errors import InputError
from ablatory.models import Batch
from ablatory.text.symbols import PAD, RESERVED, UNK
from ablatory.text.vocabulary import Vocabulary

DONE_HERE = {
    "Checkpoint": "trainer.keep and trainer.average",
    "GradientAccumulationScheduler": "trainer.accumulate_grad_batches",
    "StochasticWeightAveraging": "trainer.average",
    "WeightAveraging": "trainer.ema",
    "LearningRateMonitor": "the curve, which has the rate",
    "ProgressBar": "the status lines",
}
"""Lightning's callbacks that would fail or be undone, by class, with what does their work."""


class WordDropout(pl.Callback):
    """Replaces source tokens at random by the unknown token."""

    def __init__(self, rate: Share) -> None:
        self.rate = rate

    def augment(self, batch: Batch, vocabulary: Vocabulary) -> Batch:
        source = batch.source
        dropped = torch.rand(source.shape, device=source.device) < self.rate
        return batch._replace(source=source.masked_fill(dropped & (source >= RESERVED), UNK))


def build_callbacks(components: dict[str, Component]) -> dict[str, pl.Callback]:
    built = {name: component.build() for name, component in components.items()}
    for name, callback in built.items():
        if not isinstance(callback, pl.Callback):
            raise InputError(
                f"callbacks.{name} is no pytorch_lightning.Callback; take it from that package"
            )
        for kind in type(callback).__mro__:
            if kind.__module__.startswith("pytorch_lightning") and kind.__name__ in DONE_HERE:
                raise InputError(f"callbacks.{name} cannot act; use {DONE_HERE[kind.__name__]}")
    return built


def augmented(
    batch: Batch, callbacks: Sequence[pl.Callback], vocabulary: Vocabulary | None
) -> Batch:
    """Pass a training batch through each callback that has `augment`."""
    for callback in callbacks:
        if augment := getattr(callback, "augment", None):
            batch = augment(batch, vocabulary)
            if not isinstance(batch, Batch):
                raise InputError(f"{type(callback).__name__}.augment must return the batch")
            batch = batch._replace(real=(batch.target.flatten() != PAD).nonzero()[:, 0])
    return batch
