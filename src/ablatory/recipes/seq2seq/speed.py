"""Timing the decoding of stored runs."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import cast

from ablatory.analysis.documents import Speed
from ablatory.engine.launch.launcher import for_jobs
from ablatory.engine.launch.slurm.calling import call_in_a_job
from ablatory.engine.step import Resources
from ablatory.engine.store import Store
from ablatory.files import Json
from ablatory.notices import say
from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.recipes.seq2seq.loading import LoadedRun
from ablatory.recipes.seq2seq.stored import find_trained

TIMING = "speed"


def time_runs(runs: Sequence[LoadedRun], split: str = "test") -> list[Speed]:
    """Time the runs' decoding side by side, where their launcher has models run."""
    if runs[0].config.launcher.kind != "slurm":
        return measure_speed(runs, split)
    accelerator = min(
        (x.config.trainer.accelerator for x in runs), key=["gpu", "auto", "cpu"].index
    )
    written = [(run.stored.folder, run.config.written(), run.roots) for run in runs]
    measure, launcher = partial(_measure_written, written, split), for_jobs(runs[0].config)
    return list(call_in_a_job(measure, ["decode", TIMING], Resources(accelerator), launcher))


def _measure_written(runs: list[tuple[Path, Json, Sequence[str]]], split: str) -> list[Speed]:
    """Take the configs as they are written down, since a job's arguments lie in the store."""
    loaded = [
        LoadedRun(find_trained(folder, Store()), RunConfig.from_written(config), roots)
        for folder, config, roots in runs
    ]
    return measure_speed(loaded, split)


def measure_speed(runs: Sequence[LoadedRun], split: str = "test") -> list[Speed]:
    """Time the runs in turns on the split's sources, with `launcher.threads` threads or one."""
    tasks = [(run.sources(split), run.translator) for run in runs]

    import torch

    from ablatory.search.timing import System, time_systems
    from ablatory.training.hardware import name_of, tune_process

    systems = [System(x.model, x.search, x.encode(lines), x.max_length) for lines, x in tasks]
    threads, before = runs[0].config.launcher.threads or 1, torch.get_num_threads()
    say(f"timing {len(systems)} systems; keep the machine quiet")
    tune_process(threads)
    try:
        speeds = time_systems(systems)
    finally:
        torch.set_num_threads(before)
        torch.set_flush_denormal(False)
    for speed, system in zip(speeds, systems, strict=True):
        device = system.model.device
        on_cpu = f", {threads} thread{'s' * (threads > 1)}" * (device.type == "cpu")
        speed["hardware"] = name_of(device) + on_cpu
    return cast(list[Speed], speeds)
