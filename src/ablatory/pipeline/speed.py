"""Timing the decoding of stored runs, in this process."""

from collections.abc import Sequence

from ablatory.files import Json
from ablatory.machine.cpu import processor
from ablatory.notices import say
from ablatory.pipeline.loading import LoadedRun


def measure_speed(
    runs: Sequence[LoadedRun], split: str = "test", direct: bool = True
) -> list[Json]:
    """Side by side on the split's sources, with `launcher.threads` threads or else one.

    Stacks run directly only if all systems' can, lest the faster code pass for the faster model.
    """
    tasks = [(run.sources(split), run.translator) for run in runs]

    import torch

    from ablatory.nn.direct import forcing_direct, has_direct_stack
    from ablatory.search.timing import System, time_systems
    from ablatory.training.hardware import tune_process

    systems = [System(x.model, x.search, x.encode(lines), x.max_length) for lines, x in tasks]
    models = [each for x in systems for each in (x.model, getattr(x.search, "teacher", x.model))]
    direct &= all(has_direct_stack(part) for model in models for part in model.children())
    threads, before = runs[0].config.launcher.threads or 1, torch.get_num_threads()
    say(f"timing {len(systems)} systems; keep the machine quiet")
    tune_process(threads)
    try:
        with forcing_direct(direct):
            speeds = time_systems(systems)
    finally:
        torch.set_num_threads(before)
        torch.set_flush_denormal(False)
    for speed, system in zip(speeds, systems, strict=True):
        device = system.model.device
        on_cpu = (
            f"{processor()}, {threads} thread{'s' * (threads > 1)}{', plain layers' * (not direct)}"
        )
        speed["hardware"] = torch.cuda.get_device_name(device) if device.type == "cuda" else on_cpu
    return speeds
