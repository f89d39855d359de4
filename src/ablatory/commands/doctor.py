"""`doctor`: what a run would use on this machine, and what stands in its way."""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from ablatory.config.overrides import parse_override
from ablatory.engine.launch.local import check_devices
from ablatory.engine.launch.slurm.requests import (
    check_cluster,
    check_locks,
    check_request,
    partitions,
    sbatch_options,
)
from ablatory.engine.store import Store
from ablatory.engine.tracking.tracker import choose_mode, choose_project, logged_in
from ablatory.errors import InputError, RunError
from ablatory.files import Json, Paths, listed
from ablatory.machine.cpu import best_precision, cores, processor
from ablatory.machine.gpus import Gpus, find_gpus
from ablatory.recipes.seq2seq.composer import Seq2SeqComposer
from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.recipes.seq2seq.steps.job import resources_of

FEWEST_FREE_BYTES = 10**9
SECONDS_FOR_WANDB = 30
ASK_WANDB = "import wandb; print(wandb.Api(timeout=10).default_entity)"


def doctor(*overrides: str, connect: bool = False, config_dir: Paths = ()) -> Json:
    """Describe the devices, store, cluster and W&B account that a run would use.

    `overrides` are the run's, such as `launcher=slurm`. Slurm's controller and W&B's server are
    contacted only with `connect`. Each of the result's `problems` names its remedy.
    """
    config = Seq2SeqComposer(listed(config_dir)).compose(list(map(parse_override, overrides)))
    problems: list[str] = []
    return {
        "format": 1,
        **_devices(config, problems),
        "store": _store(config, problems),
        "slurm": _slurm(config, connect, problems),
        "wandb": _wandb(config, connect, problems),
        "problems": problems,
    }


@contextmanager
def _noting(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except (InputError, RunError) as error:
        problems.append(str(error))


def _devices(config: RunConfig, problems: list[str]) -> Json:
    found, trainer = find_gpus(), config.trainer
    used = Gpus() if trainer.accelerator == "cpu" else found
    if not found.has_torch:
        problems += found.problems
    elif config.launcher.kind == "local":  # a login node's devices are not those of a job
        with _noting(problems):
            check_devices(resources_of(trainer), used)
        problems += [each for each in used.problems if each not in " ".join(problems)]
    best = used.usable[0].precision if used.usable else best_precision()
    return {
        "device": "cuda" if used.usable else "cpu",
        "precision": best if trainer.precision == "auto" else trainer.precision,
        "gpus": len(found.usable),
        "cards": list(map(asdict, found.usable)),
        "torch": found.torch,
        "cores": cores(),
        "processor": processor(),
        "load": round(os.getloadavg()[0], 1),
    }


def _store(config: RunConfig, problems: list[str]) -> Json | None:
    """Examine the store's folder, or the one that it would be made in, without making it."""
    with _noting(problems):
        store = Store()
        folder = next(at for at in (store.home, *store.home.parents) if at.exists())
        free, locks, elsewhere = shutil.disk_usage(folder).free, None, "set ABLATORY_HOME"
        if free < FEWEST_FREE_BYTES:
            problems.append(
                f"the store's disk has {free / 1e6:.0f} MB free; run `ablatory runs prune`, or "
                f"{elsewhere} to another disk"
            )
        if store.is_read_only or not (folder.is_dir() and os.access(folder, os.W_OK)):
            problems.append(f"cannot write to {folder}; {elsewhere} to a folder of your own")
        elif not (locks := _locks_exclude(folder)):
            problems.append(f"file locks do not work in {folder}; {elsewhere} to another disk")
        if config.launcher.kind == "slurm":
            with _noting(problems):
                check_locks(store.home)
        return {"path": str(store.home), "free_bytes": free, "locks": locks}
    return None


def _locks_exclude(folder: Path) -> bool:
    try:
        with tempfile.NamedTemporaryFile(dir=folder) as first, open(first.name, "r+b") as second:
            for file in (first, second):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _slurm(config: RunConfig, connect: bool, problems: list[str]) -> Json:
    found: Json = {"installed": bool(shutil.which("sbatch")), "partitions": None}
    with _noting(problems):
        if is_used := config.launcher.kind == "slurm":
            check_cluster(config.launcher)
        if connect and found["installed"]:
            found["partitions"] = [
                {"name": name.rstrip("*"), "default": name.endswith("*"), "has_gpus": has_gpus}
                for name, has_gpus in partitions().items()
            ]
            if is_used:
                options = sbatch_options(config.launcher, ["train"], resources_of(config.trainer))
                check_request(options, "train")
    return found


def _wandb(config: RunConfig, connect: bool, problems: list[str]) -> Json:
    found: Json = {"logged_in": logged_in(), "mode": None, "project": None, "entity": None}
    with _noting(problems):
        found["mode"] = choose_mode(config.logger)
        if found["mode"] != "disabled":
            found["project"] = choose_project(config.logger)
        if connect and found["mode"] == "online":
            found["entity"] = _ask_wandb()
    return found


def _ask_wandb() -> str:
    """Return the account's default entity. wandb would retry for minutes, so it is a process."""
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-c", ASK_WANDB],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            env={"WANDB_ERROR_REPORTING": "false", **os.environ},
            timeout=SECONDS_FOR_WANDB,
        )
    except subprocess.TimeoutExpired:
        reason = "it does not answer"
    else:
        if not done.returncode:
            return done.stdout.strip()
        reason = (done.stderr.strip().splitlines() or ["it failed"])[-1]
    raise RunError(
        f"W&B cannot be used ({reason}); run `wandb login --relogin`, or set logger.mode=offline"
    )
