"""A small model of the components under test, with examples of its task."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ablatory.hyperparameters import Attention
from ablatory.models import Batch, Seq2Seq, build_model
from ablatory.models.batching import make_batch
from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.text.points import solvers
from ablatory.text.points.tokens import PointTokens
from ablatory.text.settings import POINT_TASKS
from ablatory.text.symbols import EOS, RESERVED

VOCABULARY = 20
CPU = torch.device("cpu")
SMALL = ("model.width=16", "model.ffn=32", "model.encoder_layers=1", "model.decoder_layers=2")

Sentences = list[list[int]]


@dataclass(frozen=True)
class Subject:
    config: RunConfig
    device: torch.device = CPU
    half: torch.dtype = torch.bfloat16
    """The type of its mixed precision."""

    def fresh(self, seed: int = 0) -> Seq2Seq:
        torch.manual_seed(seed)
        return build_model(self.config, VOCABULARY).to(self.device)

    def model(self, seed: int = 0) -> Seq2Seq:
        """Build an untrained model whose weights are large enough for every part to show."""
        model = self.fresh(seed).eval()
        # Without normalisation, large weights saturate attention and magnify rounding.
        spread = 0.1 if self.config.own_model.model.norm == "none" else 0.3
        for parameter in model.parameters():
            parameter.data += spread * torch.randn(parameter.shape).to(parameter)
        return model

    def without_attention(self) -> "Subject":
        none = self.config.own_model.attention.model_dump(include=set(Attention.model_fields))
        attention = Attention.model_validate(none | {"_target_": "ablatory.nn.SummaryOnly"})
        return replace(self, config=self.config.model_copy(update={"attention": attention}))

    def examples(self, *lengths: tuple[int, int]) -> tuple[Sentences, Sentences]:
        """Sources and targets of those lengths, as far as the task allows."""
        lengths = lengths or ((3, 4), (9, 6), (1, 1))
        if (task := self.config.data.task) not in POINT_TASKS:
            sources, targets = zip(*lengths, strict=True)
            written = sentences(*targets, seed=1)
            if len(first := written[0]) > 3:
                first[2] = first[1]  # a true repeat, which no decoder may merge
            return sentences(*sources), written
        draws, sizes = np.random.default_rng(0), [min(3 + n // 3, 12) for n, _ in lengths]
        sets = [draws.random((1, size, 2)) for size in sizes]
        answers = [getattr(solvers, task)(points)[0] for points in sets]
        lines = [" ".join(map(str, points.flat)) for points in sets]
        targets_ = [[*(RESERVED + number for number in answer), EOS] for answer in answers]
        return PointTokens.up_to(VOCABULARY - RESERVED).encode(lines), targets_

    def batch(self, *lengths: tuple[int, int]) -> Batch:
        return aligned_batch(*self.examples(*lengths)).to(self.device)


def sentences(*lengths: int, seed: int = 0) -> Sentences:
    draws = np.random.default_rng(seed)
    return [[*draws.integers(RESERVED, VOCABULARY, length).tolist(), EOS] for length in lengths]


def aligned_batch(sources: Sequence[list[int]], targets: Sequence[list[int]]) -> Batch:
    """Make a batch with the fertilities of a diagonal alignment."""
    spread = [
        np.bincount(np.arange(len(t)) * len(s) // len(t), minlength=len(s))
        for s, t in zip(sources, targets, strict=True)
    ]
    return make_batch(sources, targets, spread)


def gradients(model: Seq2Seq, loss: Tensor) -> list[Tensor]:
    """The loss itself, and then its gradient for each parameter."""
    return [loss, *torch.autograd.grad(loss, list(model.parameters()), materialize_grads=True)]
