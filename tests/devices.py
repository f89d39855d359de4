"""The device of the tests in `device/`, which `make gpu-check` runs, and stand-ins for GPUs."""

import os
import textwrap
from functools import cache
from pathlib import Path

import pytest
import torch
from builders import options, write_lines

DEVICE = torch.device(os.environ.get("ABLATORY_TEST_DEVICE", "cuda"))
IS_GPU = DEVICE.type == "cuda"
ON_IT = [f"trainer.accelerator={'gpu' if IS_GPU else 'cpu'}"]
PRECISIONS = ["32-true", "bf16-mixed", *["16-mixed"] * IS_GPU]
GPUS = torch.cuda.device_count()
needs_the_device = [
    pytest.mark.gpu,
    pytest.mark.skipif(IS_GPU and not GPUS, reason="no CUDA device"),
]
needs_a_gpu = pytest.mark.skipif(not IS_GPU, reason="only a GPU has it")

COMPONENTS = [
    f"{'data=convex_hull ' * (option == 'pointer')}{group}={option}"
    for group in ("positions", "attention", "norm", "feed_forward", "encoder", "decoder")
    for option in options(group)
    if option not in ("layer", "plain")  # the defaults
]
TRAININGS = [
    "optim=muon optim.schedule=wsd trainer.ema=0.8",
    "optim=adafactor",
    "optim=sgd",
]
"""Each packaged optimiser but Adam, which the other tests have."""


def hungry(most_rows, when="True"):
    """Overrides for an encoder that asks its device for a petabyte, given more rows than that."""
    source = f"""
        import torch
        from ablatory.models import TransformerEncoder

        class Encoder(TransformerEncoder):
            def forward(self, source):
                if len(source) > {most_rows} and {when}:
                    torch.empty(2**48, device=source.device)
                return super().forward(source)
    """
    module = f"hungry_{abs(hash((most_rows, when)))}"
    Path(f"{module}.py").write_text(textwrap.dedent(source))
    return [f"encoder._target_={module}.Encoder"]


FAKE_TORCH = """
import os, types
__version__, version = "2.9.0", types.SimpleNamespace(cuda={cuda!r}, hip={hip!r})
CARDS, ERRORS = {cards!r}, {errors!r}

def visible():
    named = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(CARDS)).split(",")
    found = [each for each in named if each in CARDS]
    return found[:1] if any("MIG" in each for each in found) else found

class ones:
    def __init__(self, *_, device):
        error = ERRORS.get(os.environ["CUDA_VISIBLE_DEVICES"])
        if error == "crash":
            os._exit(139)
        if error or not visible():
            raise RuntimeError(error or "No CUDA GPUs are available")
    __matmul__ = sum = item = lambda self, *_: self

cuda = types.SimpleNamespace(
    device_count=lambda: len(visible()),
    is_initialized=lambda: True,
    get_device_capability=lambda _: ({major}, 0),
    get_device_properties=lambda _: types.SimpleNamespace(
        name="Fake", total_memory=2**34, major={major}
    ),
)
"""


def fake_machine(patch, cards=(), errors=None, cuda="13.0", hip=None, major=8, listed=None):
    """Child processes find a torch with those GPUs, and an nvidia-smi if any are `listed`."""
    from ablatory.machine import gpus

    folder = Path("machine").resolve()
    values = {"cards": list(cards), "errors": errors or {}, "cuda": cuda, "hip": hip}
    write_lines(folder / "torch.py", [FAKE_TORCH.format(**values, major=major)])
    if listed:
        script = ["#!/bin/sh", *(f"echo '{line}'" for line in listed)]
        Path(write_lines(folder / "nvidia-smi", script)).chmod(0o755)
    patch.syspath_prepend(folder)
    patch.setenv("PATH", str(folder))
    patch.setattr(gpus, "_ask_torch", cache(gpus._ask_torch.__wrapped__))
    for name in gpus.VISIBILITY:
        patch.delenv(name, raising=False)
