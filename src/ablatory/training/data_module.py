"""The training data as one stream of updates that can start anywhere."""

from collections.abc import Iterable, Iterator, Sequence
from random import Random
from typing import NamedTuple

import pytorch_lightning as pl

from ablatory.hyperparameters import TrainingConfig
from ablatory.models import Batch
from ablatory.models.batching import make_batch
from ablatory.process_group import ALONE, ProcessGroup
from ablatory.text.batches import BatchOrder
from ablatory.text.bpe_dropout import BpeDropout
from ablatory.text.encoded import EncodedSplit
from ablatory.text.symbols import Tokens


class MicroBatch(NamedTuple):
    """One of the batches whose gradients make up an update, over all ranks."""

    batch: Batch
    update: int
    number: int
    tokens: int
    all_tokens: int  # the update's
    last: bool  # of this rank's pieces


class TrainDataModule(pl.LightningDataModule):
    def __init__(
        self,
        split: EncodedSplit,
        config: TrainingConfig,
        team: ProcessGroup = ALONE,
        bpe_dropout: BpeDropout | None = None,
        splits: int = 1,
    ) -> None:
        """`splits` cuts each of the config's batches into that many, for the same updates."""
        super().__init__()
        self.split, self.config, self.team, self.bpe_dropout = split, config, team, bpe_dropout
        self.accumulated = config.trainer.accumulate_grad_batches * splits
        self.pieces = self.accumulated * team.size
        tokens = config.optim.batch_tokens * config.trainer.accumulate_grad_batches
        self.order = BatchOrder(split.source.lengths, split.target.lengths, tokens, config.seed)
        epochs, steps = config.trainer.max_epochs, config.trainer.max_steps
        by_epochs = epochs and max(1, round(epochs * len(self.order)))
        self.total = min(limit for limit in (by_epochs, steps) if limit)
        self.start = 0

    def train_dataloader(self) -> Iterable[MicroBatch]:
        return self  # not an iterator, since Lightning begins an epoch more than once

    def __iter__(self) -> Iterator[MicroBatch]:
        """Yield what is left of the trainer's current epoch."""
        assert self.trainer
        first = self.trainer.current_epoch * len(self.order)
        for update in range(max(first, self.start), min(first + len(self.order), self.total)):
            yield from self.pieces_of(update)

    def pieces_of(self, update: int) -> Iterator[MicroBatch]:
        columns = self._pairs(update)
        lengths = list(map(len, columns[1]))
        numbers = range(self.team.rank, self.pieces, self.team.size)
        for number in numbers:
            own = slice(number, None, self.pieces)
            # Lightning counts batches, so a piece that got no sentence borrows one at no weight.
            batch = make_batch(*(column[own] or column[:1] for column in columns))
            batch = batch._replace(progress=update / self.total)
            yield MicroBatch(
                batch, update, number, sum(lengths[own]), sum(lengths), number == numbers[-1]
            )

    def _pairs(self, update: int) -> Sequence[Sequence[Tokens]]:
        columns, split_again = self.split.take(self.order.rows(update)), self.bpe_dropout
        if split_again is None:
            return columns
        draws, limit = Random(f"{self.config.seed} {update}"), self.config.data.max_length
        return [
            [finer if len(finer := split_again(x, draws)) <= limit else x for x in column]
            for column in columns
        ]
