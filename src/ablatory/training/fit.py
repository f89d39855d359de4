import logging
import math
import signal
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import pytorch_lightning as pl
import torch

from ablatory.errors import Interrupted
from ablatory.files import Json
from ablatory.hyperparameters import TrainingConfig
from ablatory.machine.memory import is_out_of_memory
from ablatory.measurement import Progress
from ablatory.models import Seq2Seq
from ablatory.models.objectives import Objective
from ablatory.process_group import ProcessGroup
from ablatory.text.bpe_dropout import BpeDropout
from ablatory.text.encoded import EncodedSplit
from ablatory.text.tokenizer import Tokenizer
from ablatory.training.callback import ValidateAndCheckpoint, kept_updates
from ablatory.training.checkpoints import Checkpoints, average
from ablatory.training.data_module import TrainDataModule
from ablatory.training.environment import launched
from ablatory.training.learner import Learner
from ablatory.training.validation import Validation


class BatchTooLarge(Exception):
    """A pass over several sentences ran out of memory, so fewer at a time may fit."""


def fit(
    model: Seq2Seq,
    objective: Objective,
    config: TrainingConfig,
    split: EncodedSplit,
    validate: Validation,
    folder: Path,
    precision: str,
    report: Callable[[Progress], None],
    team: ProcessGroup,
    splits: int = 1,
) -> Json:
    """Train `model`, going on from what `folder` holds, and leave it with its final weights."""
    logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
    rate = config.optim.bpe_dropout
    bpe_dropout = BpeDropout(cast(Tokenizer, validate.tokenizer), rate) if rate else None
    feed = TrainDataModule(split, config, team, bpe_dropout, splits)
    learner = Learner(model, objective, config, feed.total, precision, splits, validate.tokenizer)
    checkpoints = Checkpoints(folder)
    callback = ValidateAndCheckpoint(learner, feed, validate, checkpoints, report)
    device = model.device
    trainer = pl.Trainer(
        **_spread(config, device, team),
        precision=cast(Any, precision),
        max_epochs=math.ceil(feed.total / len(feed.order)),
        accumulate_grad_batches=feed.accumulated,
        callbacks=[*learner.own_callbacks.values(), callback],
        use_distributed_sampler=False,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    callback.restore(trainer)
    if not callback.finished:
        try:
            trainer.fit(learner, datamodule=feed)
        except Exception as error:
            # Outside a pass, as in the optimiser's step, a neighbour on the card may be the cause.
            if not (is_out_of_memory(error) and (learner.rows_in_pass > 1 or splits == 1)):
                raise
            if not callback.interrupted:
                raise BatchTooLarge from None
    if callback.interrupted or not callback.finished:
        raise Interrupted(signal.SIGTERM)

    history = callback.history
    kept = kept_updates(history.validations, config.trainer, callback.sign)
    model.load_state_dict(team.by_leader(lambda: average(list(map(checkpoints.weights, kept)))))
    if len(kept) == 1:
        valid_loss = next(at["valid/loss"] for at in history.validations if at["update"] in kept)
    else:
        valid_loss = validate(model.to(device))["loss"]
    return {
        "updates": history.updates,
        "target_tokens": history.target_tokens,
        "seconds": history.seconds,
        **_sizes(model),
        "loss": history.curve[-1]["train/loss"],
        "epochs": history.curve[-1]["epoch"],
        "stopped_early": history.updates < feed.total,
        "checkpoints": kept,
        "valid_loss": valid_loss,
        "curve": history.curve,
    }


def validate_untrained(model: Seq2Seq, validate: Validation) -> Json:
    """Return what `fit` would after no update."""
    scores = validate(model)
    start = {"update": 0, "epoch": 0.0, "seconds": 0.0}
    return {
        **dict.fromkeys(["updates", "target_tokens", "seconds", "epochs"], 0),
        **_sizes(model),
        "checkpoints": [0],
        "valid_loss": scores["loss"],
        "curve": [start | {f"valid/{name}": value for name, value in scores.items()}],
    }


def _sizes(model: Seq2Seq) -> dict[str, int]:
    return {
        "parameters": sum(each.numel() for each in model.parameters()),
        "trainable_parameters": sum(x.numel() for x in model.parameters() if x.requires_grad),
    }


def _spread(config: TrainingConfig, device: torch.device, team: ProcessGroup) -> dict[str, Any]:
    """The trainer's arguments that say where it runs."""
    # Inside a cluster's job, Lightning's own choice of environment would take over the signals.
    per_node = config.trainer.devices
    where: dict[str, Any] = {"accelerator": device.type, "plugins": [launched(pl, team, per_node)]}
    first = team.rank - team.rank % per_node
    gpus = team.gather(device.index)[first : first + per_node]
    where["devices"] = gpus if device.type == "cuda" else per_node
    if team.size > 1:
        # A user's decoder may leave some parameters out of some batches.
        where |= {"strategy": "ddp_find_unused_parameters_true", "num_nodes": team.size // per_node}
    return where
