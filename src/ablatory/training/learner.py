import random
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from ablatory.hyperparameters import TrainingConfig
from ablatory.models import Batch, Loss, Seq2Seq
from ablatory.models.objectives import Objective, WordLevel
from ablatory.text.vocabulary import Vocabulary
from ablatory.training.cuda_graphs import CudaGraphRunner, can_replay
from ablatory.training.data_module import MicroBatch
from ablatory.training.ema import MovingAverage
from ablatory.training.optimizers import build_optimizer
from ablatory.training.own_callbacks import augmented, build_callbacks
from ablatory.training.schedules import schedule_of


def seed_everything(*key: int) -> None:
    """Seed all generators from the key, so that a resumed run needs no random state."""
    seed = int(np.random.SeedSequence(key).generate_state(1)[0])
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_available():
        torch.cuda.manual_seed_all(seed)


class Learner(pl.LightningModule):
    """Trains any model that returns its own loss."""

    def __init__(
        self,
        model: Seq2Seq,
        objective: Objective,
        config: TrainingConfig,
        total: int,
        precision: str,
        splits: int = 1,
        vocabulary: Vocabulary | None = None,
    ) -> None:
        super().__init__()
        self.model = model
        self.objective = objective
        self.config = config
        self.vocabulary = vocabulary
        self.latest: Loss = {}
        self.rows_in_pass = 0
        """The sentences of the forward or backward pass that is under way, if one is."""
        is_plain = splits == 1 and not isinstance(objective, WordLevel)
        replays = is_plain and can_replay(config, model.device, precision)
        self.graph_runner = CudaGraphRunner(model, self._losses) if replays else None
        self.optimizer = build_optimizer(config.optim, model, precision)
        self.rate_at = schedule_of(config.optim, total)
        self.average = MovingAverage(model, config.trainer.ema)
        self.own_callbacks = build_callbacks(config.callbacks)

    def moments(self) -> dict[str, Any]:
        """Return the optimiser's state by name, since a change of code may reorder positions."""
        return {
            name: self.optimizer.state.get(each, {}) for name, each in self.model.named_parameters()
        }

    def load_moments(self, moments: dict[str, Any]) -> None:
        names = {each: name for name, each in self.model.named_parameters()}
        order = [each for group in self.optimizer.param_groups for each in group["params"]]
        state = {index: moments[names[each]] for index, each in enumerate(order)}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.optimizer

    def configure_gradient_clipping(self, optimizer: Any, *_: Any, **__: Any) -> None:
        # Lightning's own refuses a fused optimiser under bf16, though nothing is scaled there.
        if limit := self.config.trainer.gradient_clip_val:
            torch.nn.utils.clip_grad_norm_(self.parameters(), limit)

    def training_step(self, piece: MicroBatch) -> Tensor:
        self.rows_in_pass = len(piece.batch.source)
        seed_everything(self.config.seed, piece.update + 1, piece.number)
        for group in self.optimizer.param_groups:
            group["lr"] = self.rate_at(piece.update)
        batch = augmented(piece.batch, list(self.own_callbacks.values()), self.vocabulary)
        losses = (self.graph_runner or self._losses)(batch)
        self.latest = {name: value.detach() for name, value in losses.items()}
        # Lightning takes the mean over an update's pieces; this makes it the mean over its tokens.
        pieces = self.trainer.accumulate_grad_batches * self.trainer.world_size
        return losses["loss"] * (piece.tokens / piece.all_tokens * pieces)

    def backward(self, loss: Tensor, *_: Any, **__: Any) -> None:
        if self.graph_runner:
            self.graph_runner.hand_over_gradients()
        else:
            super().backward(loss)
        self.rows_in_pass = 0

    def _losses(self, batch: Batch) -> Loss:
        return self.objective(self.model, batch, self.config.optim.label_smoothing)
