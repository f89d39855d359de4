import logging
import signal
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment  # type: ignore[attr-defined]

from ablatory.config.schema import RunConfig
from ablatory.corpora.encoded import EncodedSplit
from ablatory.errors import Interrupted
from ablatory.files import Json
from ablatory.models import Seq2Seq
from ablatory.models.objectives import Objective
from ablatory.training.checkpoints import Checkpoints, average
from ablatory.training.feed import Feed
from ablatory.training.history import kept_updates
from ablatory.training.learner import Learner
from ablatory.training.supervisor import Supervisor
from ablatory.training.validation import Validation


def fit(
    model: Seq2Seq,
    objective: Objective,
    config: RunConfig,
    split: EncodedSplit,
    validate: Validation,
    folder: Path,
    precision: str,
    report: Callable[[Json], None],
) -> Json:
    """Train `model`, going on from what `folder` holds, and leave it with its final weights."""
    feed = Feed(split, config)
    learner = Learner(model, objective, config, feed.total, precision)
    checkpoints = Checkpoints(folder)
    supervisor = Supervisor(learner, feed, validate, checkpoints, report)
    device = model.device
    trainer = _lightning_trainer(config, device, precision, supervisor)
    supervisor.restore(trainer)
    if not supervisor.finished:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pytorch_lightning")
            trainer.fit(learner, datamodule=feed)
    if supervisor.interrupted or not supervisor.finished:
        raise Interrupted(signal.SIGTERM)

    history = supervisor.history
    kept = kept_updates(history.validations, config.trainer)
    model.load_state_dict(average([checkpoints.weights(update) for update in kept]))
    if len(kept) == 1:
        valid_loss = next(at["valid/loss"] for at in history.validations if at["update"] in kept)
    else:
        valid_loss = validate(model.to(device))["loss"]
    return {
        "updates": history.updates,
        "target_tokens": history.target_tokens,
        "seconds": history.seconds,
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "loss": history.curve[-1]["train/loss"],
        "epochs": history.curve[-1]["epoch"],
        "stopped_early": history.updates < feed.total,
        "checkpoints": kept,
        "valid_loss": valid_loss,
        "curve": history.curve,
    }


def _lightning_trainer(
    config: RunConfig, device: torch.device, precision: str, supervisor: Supervisor
) -> pl.Trainer:
    logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
    return pl.Trainer(
        accelerator=device.type,
        devices=[device.index] if device.type == "cuda" else 1,
        precision=cast(Any, precision),
        # Lightning cannot resume exactly within an epoch, so it sees the rest as one new epoch.
        max_epochs=1,
        accumulate_grad_batches=config.trainer.accumulate_grad_batches,
        callbacks=[supervisor],
        plugins=[LightningEnvironment()],  # inside a cluster's job, it would take over the signals
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
