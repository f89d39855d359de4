import math
import random
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from ablatory.hyperparameters import Optim, TrainingConfig
from ablatory.models import Batch, Loss, Seq2Seq
from ablatory.models.objectives import Objective, WordLevel
from ablatory.training.cuda_graphs import CudaGraphRunner, can_replay
from ablatory.training.data_module import MicroBatch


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


def seed_everything(*key: int) -> None:
    """Chance as a function of the key, so that a resumed run needs no stored random state."""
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
    ) -> None:
        super().__init__()
        self.model = model
        self.objective = objective
        self.config = config
        self.total = total
        self.latest: Loss = {}
        self.rows_in_pass = 0
        """The sentences of the forward or backward pass that is under way, if one is."""
        is_plain = splits == 1 and not isinstance(objective, WordLevel)
        replays = is_plain and can_replay(config, model.device, precision)
        self.replayer = CudaGraphRunner(model, self._losses) if replays else None
        optim, parameters = config.optim, list(model.parameters())
        groups: list[dict[str, Any]] = [
            {"params": [each for each in parameters if each.dim() > 1]},
            {"params": [each for each in parameters if each.dim() <= 1], "weight_decay": 0.0},
        ]
        is_scaled = precision == "16-mixed"
        self.optimizer = torch.optim.AdamW(
            groups,
            betas=(optim.betas[0], optim.betas[1]),
            eps=optim.eps,
            weight_decay=optim.weight_decay,
            fused=not is_scaled,  # a fused step would unscale after the clipping
            foreach=is_scaled,
        )

    def moments(self) -> dict[str, Any]:
        """Adam's state by name. Its own is by position, which a change of code may reorder."""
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
            group["lr"] = learning_rate(self.config.optim, piece.update, self.total)
        losses = (self.replayer or self._losses)(piece.batch)
        self.latest = {name: value.detach() for name, value in losses.items()}
        # Lightning takes the mean over an update's pieces; this makes it the mean over its tokens.
        pieces = self.trainer.accumulate_grad_batches * self.trainer.world_size
        return losses["loss"] * (piece.tokens / piece.all_tokens * pieces)

    def backward(self, loss: Tensor, *_: Any, **__: Any) -> None:
        if self.replayer:
            self.replayer.hand_over_gradients()
        else:
            super().backward(loss)
        self.rows_in_pass = 0

    def _losses(self, batch: Batch) -> Loss:
        return self.objective(self.model, batch, self.config.optim.label_smoothing)
