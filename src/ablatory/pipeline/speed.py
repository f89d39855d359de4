"""Timing the decoding of stored runs, in this process."""

from collections.abc import Sequence

from ablatory.files import Json
from ablatory.notices import say
from ablatory.pipeline.loading import LoadedRun


def measure_speed(runs: Sequence[LoadedRun], split: str = "test") -> list[Json]:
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
    return speeds
