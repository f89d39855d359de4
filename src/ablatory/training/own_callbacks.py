"""The `callbacks` group: Lightning's and the user's, and those that change a batch."""

import io
import pickle
from collections.abc import Sequence
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import EarlyStopping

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
        source, first = batch.source, getattr(vocabulary, "first_of_text", RESERVED)
        dropped = torch.rand(source.shape, device=source.device) < self.rate
        return batch._replace(source=source.masked_fill(dropped & (source >= first), UNK))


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
        if isinstance(callback, EarlyStopping) and callback._check_on_train_epoch_end is None:
            callback._check_on_train_epoch_end = False  # an epoch may end without a validation
    return built


def states_of(callbacks: dict[str, pl.Callback]) -> dict[str, Any]:
    """Return their states, and refuse one that a resumed run could not read."""
    states = {name: callback.state_dict() for name, callback in callbacks.items()}
    for name, state in states.items():
        torch.save(state, saved := io.BytesIO())
        try:
            torch.load(io.BytesIO(saved.getvalue()), map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            raise InputError(
                f"the state_dict of callbacks.{name} must hold only tensors and plain values"
            ) from None
    return states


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
