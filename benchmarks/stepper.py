"""One update on a CPU as training makes it, without the loop around it."""

import numpy as np
import torch

from ablatory.models import Batch, build_model
from ablatory.models.batching import make_batch
from ablatory.models.objectives import own_loss
from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.text.symbols import RESERVED
from ablatory.training.hardware import choose_precision
from ablatory.training.learner import Learner


def random_batch(tokens: int, length: int, vocabulary: int) -> Batch:
    rows = list(np.random.default_rng(0).integers(RESERVED, vocabulary, (tokens // length, length)))
    return make_batch(rows, rows)


class Stepper:
    def __init__(self, config: RunConfig, vocabulary: int) -> None:
        self.precision = choose_precision(config.trainer.precision, torch.device("cpu"))
        model = build_model(config, vocabulary)
        self.learner = Learner(model, own_loss, config, 1, self.precision)

    def __call__(self, batch: Batch) -> None:
        learner = self.learner
        with torch.autocast("cpu", torch.bfloat16, enabled=self.precision == "bf16-mixed"):
            loss = learner.model(batch, learner.config.optim.label_smoothing)["loss"]
        loss.backward()
        learner.configure_gradient_clipping(learner.optimizer)
        learner.optimizer.step()
        learner.optimizer.zero_grad()
