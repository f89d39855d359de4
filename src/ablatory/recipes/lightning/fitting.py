"""Builds a config's module, data and callbacks, fits them, and scores the best checkpoint."""

import os
import re
import shutil
import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, chdir
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
import torch.distributed as dist
from hydra.errors import InstantiationException
from hydra.utils import instantiate

from ablatory.engine.result import Cost, Result
from ablatory.engine.step import Context
from ablatory.engine.store import WEIGHTS_FILE
from ablatory.engine.working_folder import own_working_folder
from ablatory.errors import RunError
from ablatory.files import Json
from ablatory.process_group import ALONE, ProcessGroup
from ablatory.recipes.lightning import hooks
from ablatory.recipes.lightning.step import SPLIT
from ablatory.training.environment import launched

PACKAGES = ("lightning.pytorch", "pytorch_lightning")
EVALUATION = {"precision", "limit_val_batches", "limit_test_batches", "inference_mode"}
"""The trainer's settings that also act in validation and test."""


def fit(parts: Json, context: Context) -> Result | None:
    place, started = context.place, time.monotonic()
    per_node = place.ranks // parts["trainer"].get("num_nodes", 1)
    device = torch.device(f"cuda:{place.rank % per_node}" if context.device == "cuda" else "cpu")
    torch.set_num_threads(context.circumstances["threads"])
    team = ProcessGroup.meet(place.meeting, place.rank, place.ranks, device)
    with ExitStack() as stack:
        if team.rank == 0:
            stack.enter_context(own_working_folder(context.work))
        stack.enter_context(chdir(team.by_leader(os.getcwd)))
        import_module("pytorch_lightning").seed_everything(context.seed % 2**32, workers=True)
        data, model = _build(parts.get("data") or parts.get("datamodule")), _build(parts["model"])
        pl = _package_of(model)
        trainer = _fitted(pl, model, data, parts, context, team, per_node)
        if team.size > 1:
            team.gather(None)
            dist.destroy_process_group()  # or metrics would wait for the other ranks
        if team.rank:
            return None
        weights = _best_checkpoint(trainer, parts)
        result = Result.of(_scores(pl, model, data, weights, parts, context))
        if weights:
            shutil.copyfile(weights, context.output / WEIGHTS_FILE)
        else:
            torch.save({"state_dict": model.state_dict()}, context.output / WEIGHTS_FILE)
    seconds = max([time.monotonic() - started, *(x["seconds"] for x in context.curve)])
    parameters = sum(each.numel() for each in model.parameters())
    return replace(
        result, cost=Cost(seconds, trainer.global_step, trainer.current_epoch, parameters)
    )


def _build(described: Any) -> Any:
    try:
        return instantiate(described) if described else None
    except InstantiationException as error:
        cause = error.__cause__ or error
        raise RunError(f"{str(error).splitlines()[0]} {type(cause).__name__}: {cause}") from error


def _package_of(model: Any) -> ModuleType:
    for package in filter(None, map(sys.modules.get, PACKAGES)):
        if isinstance(model, package.LightningModule):
            return package
    raise RunError(f"the model is a {type(model).__name__}, and should be a LightningModule")


def _fitted(
    pl: ModuleType,
    model: Any,
    data: Any,
    parts: Json,
    context: Context,
    team: ProcessGroup,
    per_node: int,
) -> Any:
    """Return the trainer, after its fit."""
    settings = dict(_build({x: y for x, y in parts["trainer"].items() if x != "_target_"}) or {})
    callbacks = [*map(_build, parts["callbacks"]), *(settings.pop("callbacks", None) or [])]
    callbacks = [x for x in callbacks if not isinstance(x, pl.callbacks.ProgressBar)]
    for number, each in enumerate(callbacks):
        if isinstance(each, pl.callbacks.ModelCheckpoint):
            each.dirpath = str(context.checkpoints / f"callback-{number}")
    last = context.checkpoints / "last.ckpt"
    saver, late_removal = hooks.resumable(pl, last, context.seed)
    plugins = settings.pop("plugins", None) or []
    plugins = list(plugins) if hasattr(plugins, "__len__") else [plugins]
    strategy = settings.get("strategy", "auto")
    if isinstance(strategy, str):  # the ranks are running already
        strategy = re.sub("_(spawn|fork|notebook)", "", strategy)
        is_ddp = strategy == "auto" or strategy.startswith("ddp")
        settings["strategy"] = (
            "auto" if is_ddp and team.size == 1 else strategy.replace("auto", "ddp")
        )
    settings |= {
        "accelerator": context.device,
        "devices": per_node,
        "callbacks": [*callbacks, saver],
        "plugins": [*plugins, late_removal, launched(pl, team, per_node)],
        "logger": hooks.logger(pl, context),
        "default_root_dir": str(context.checkpoints),
        "enable_checkpointing": True,
        "enable_progress_bar": False,
    }
    trainer = pl.Trainer(**settings)
    if parts.get("train", True):
        start = last if team.by_leader(last.exists) else parts.get("ckpt_path")
        trainer.fit(model, datamodule=data, ckpt_path=start, **_whole(pl))
    return trainer


def _whole(pl: ModuleType) -> Json:
    """A checkpoint holds the module's arguments, such as an optimiser, beside its weights."""
    takes_it = "weights_only" in pl.Trainer.fit.__code__.co_varnames
    return {"weights_only": False} if takes_it else {}


def _best_checkpoint(trainer: Any, parts: Json) -> Path | None:
    """Return the first monitoring callback's best. Without one, the last weights serve."""
    if not parts.get("train", True):
        return Path(parts["ckpt_path"]) if "ckpt_path" in parts else None
    for each in trainer.checkpoint_callbacks:
        if getattr(each, "monitor", None) and each.save_top_k:
            if not each.best_model_path:
                raise RunError(f"no checkpoint was saved by {each.monitor}; is it ever logged?")
            return Path(each.best_model_path)
    return None


def _scores(
    pl: ModuleType, model: Any, data: Any, weights: Path | None, parts: Json, context: Context
) -> Json:
    """Validate and test on one device, since several would pad the data with repeats."""
    given = {key: x for key, x in parts["trainer"].items() if key in EVALUATION}
    trainer = pl.Trainer(
        accelerator=context.device,
        devices=1,
        plugins=[launched(pl, ALONE, 1)],
        logger=pl.loggers.logger.DummyLogger(),
        enable_checkpointing=False,
        enable_progress_bar=False,
        **given,
    )
    scores = {}
    for split, step, evaluate in (
        ("valid", "validation_step", trainer.validate),
        ("test", "test_step", trainer.test),
    ):
        has_step = getattr(type(model), step) is not getattr(pl.LightningModule, step)
        if has_step and parts.get(split, True):
            logged = evaluate(
                model, datamodule=data, ckpt_path=weights, verbose=False, **_whole(pl)
            )
            scores[split] = _by_plain_name(logged)
    if not any(scores.values()):
        raise RunError("the module logged nothing in validation_step or test_step")
    return scores


def _by_plain_name(logged: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """Spell `val/acc` and `test_acc` as `acc`, unless that makes two names one."""
    values = {name: x for each in logged for name, x in each.items()}
    plain = {SPLIT.sub("", name): x for name, x in values.items()}
    return plain if len(plain) == len(values) else values
