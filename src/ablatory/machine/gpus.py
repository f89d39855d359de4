"""The GPUs that torch can use here, found by running a kernel on each in a child process.

Counting them is not enough: a card that is counted may have a driver too old for this torch.
"""

import json
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple

from ablatory.machine.memory import is_out_of_memory

BUILDS_FOR_DRIVERS = {11: "cu118, up to torch 2.7", 12: "cu126"}
"""A build runs on any driver of its major version of CUDA, and on later ones."""
OLDEST_CARD_OF_CUDA_13 = (7, 5)
UNUSABLE = "the GPU cannot be used"
WHERE = "see pytorch.org/get-started/locally"
VISIBILITY = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES")
DRIVER_FILES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")
SECONDS_TO_ANSWER = 300
"""Importing torch from a network's disk can take minutes."""
FULL = "it is full or held by another process; wait, or set CUDA_VISIBLE_DEVICES to others"
CRASHED = "torch crashed on it; check that its driver and the build of torch fit"


class GpuError(Exception):
    """A GPU cannot be used; the message gives the cause and the remedy."""


class Card(NamedTuple):
    name: str
    memory_mb: int
    precision: str


def try_kernel(index: int) -> Card:
    """Multiply two matrices on that visible GPU, and describe it. This initialises CUDA."""
    import torch

    try:
        ones = torch.ones(8, 8, device=f"cuda:{index}")
        (ones @ ones).sum().item()
        card = torch.cuda.get_device_properties(index)
    except Exception as error:  # a build without CUDA raises an AssertionError
        raise GpuError(_explain(error, index)) from None
    has_bf16 = torch.version.hip or card.major >= 8  # older cards only emulate it
    return Card(card.name, card.total_memory // 2**20, "bf16-mixed" if has_bf16 else "16-mixed")


def holds_a_gpu() -> bool:
    """Say whether this process has begun to compute on a GPU."""
    import torch

    return bool(torch.cuda.is_initialized())  # type: ignore[no-untyped-call]


def describe_build() -> str:
    import torch

    cuda, hip = torch.version.cuda, torch.version.hip
    built_for = f"ROCm {hip}" if hip else f"CUDA {cuda}" if cuda else "CPUs alone"
    return f"torch {torch.__version__}, built for {built_for}"


def _explain(error: Exception, index: int) -> str:
    import torch

    text, build = str(error), describe_build()
    if is_out_of_memory(error) or "busy or unavailable" in text:
        return FULL
    if re.search(r"driver.*(too old|insufficient)", text):
        found = re.search(r"found version (\d+)", text)
        major, rest = divmod(int(found[1]), 1000) if found else (0, 0)
        driver = f"its driver has CUDA {major}.{rest // 10}, which" if found else "its driver"
        wanted = "the CUDA version that nvidia-smi shows"
        if major in BUILDS_FOR_DRIVERS:
            wanted = f"CUDA {major} ({BUILDS_FOR_DRIVERS[major]})"
        remedy = f"install a build of torch for {wanted}, or update the driver"
        return f"{driver} is too old for {build}; {remedy}; {WHERE}"
    if re.search(r"no kernel image|ARCH_MISMATCH|invalid device function", text):
        wanted = "that card"
        if torch.version.cuda and torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
            is_old = torch.cuda.get_device_capability(index) < OLDEST_CARD_OF_CUDA_13
            wanted = "CUDA 12.6 (cu126)" if is_old else "CUDA 12.8 or later (cu128, cu130)"
        return f"{build}, has no kernels for it; install a build of torch for {wanted}; {WHERE}"
    if not (torch.version.cuda or torch.version.hip):
        return f"this is {build}; install a build of torch for CUDA; {WHERE}"
    reason = text.strip().partition("\n")[0].rstrip(".")
    return f"{reason}; check that the driver fits {build}"


@dataclass(frozen=True)
class Gpu:
    id: str
    """As `CUDA_VISIBLE_DEVICES` names it."""
    name: str
    memory_mb: int
    precision: str

    @property
    def is_slice(self) -> bool:
        return self.id.startswith("MIG-")


@dataclass(frozen=True)
class Gpus:
    usable: list[Gpu] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Why others cannot be used, each with its remedy."""
    torch: str = "torch"
    """Its version, and what it was built for."""
    has_torch: bool = True


def find_gpus() -> Gpus:
    """Ask torch in a child process, so that this one neither imports it nor holds a GPU."""
    found = _ask_torch(*map(os.environ.get, VISIBILITY))
    if any(FULL in problem for problem in found.problems):
        _ask_torch.cache_clear()  # it may be free by a notebook's next command
    return found


def card_name() -> str:
    """Name the kinds of card that the driver lists, without touching one."""
    names = re.findall(r"^GPU \d+: (.+) \(UUID", _listing(), re.MULTILINE)
    return " or ".join(sorted(set(names))) or "a GPU"


def has_driver() -> bool:
    """Say whether the machine has NVIDIA's or AMD's driver, without asking torch."""
    return bool(shutil.which("nvidia-smi")) or any(map(os.path.exists, DRIVER_FILES))


def show_only(ids: Iterable[str]) -> None:
    """Hide all other GPUs from this process, which must not have used one yet."""
    os.environ.update(dict.fromkeys(VISIBILITY, ",".join(ids)))


def describe(gpus: Iterable[Gpu]) -> str:
    return ", ".join(f"{n} × {name}" for name, n in Counter(gpu.name for gpu in gpus).items())


@cache
def _ask_torch(*_: str | None) -> Gpus:
    command = [sys.executable, "-P", "-m", __name__]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, env=environment, timeout=SECONDS_TO_ANSWER
        )
    except subprocess.TimeoutExpired:
        return Gpus(problems=["torch hangs when it looks for GPUs; their driver may need a reboot"])
    if done.returncode:
        reason = (done.stderr.splitlines() or [f"status {done.returncode}"])[-1]
        return Gpus(
            problems=[f"torch cannot be imported ({reason}); install it again"], has_torch=False
        )
    usable, problems, build = json.loads(done.stdout.splitlines()[-1])
    return Gpus([Gpu(**each) for each in usable], problems, build)


def _survey() -> tuple[list[dict[str, Any]], list[str], str]:
    import torch

    visible = os.environ.get(VISIBILITY[0])
    if torch.version.hip:
        visible = os.environ.get(VISIBILITY[1], visible)
    [count] = _in_children([torch.cuda.device_count])
    cards, fault = _listed_by_driver()
    ids = _candidates(count or 0, visible, cards)
    usable, failed = [], dict[str, list[str]]()
    for id_, found in zip(ids, _in_children([partial(_try, x) for x in ids]), strict=True):
        if isinstance(found, dict):
            usable.append(found)
        else:
            failed.setdefault(found or CRASHED, []).append(id_)
    problems = [f"GPU {', '.join(x)} cannot be used: {reason}" for reason, x in failed.items()]
    if fault and not ids and visible is None:
        problems.append(f"nvidia-smi fails ({fault}); a driver that was upgraded needs a reboot")
    return usable, problems, describe_build()


def _candidates(count: int, visible: str | None, cards: list[list[str]]) -> list[str]:
    """Name torch's GPUs; where it counts none, those of the driver, to find out why."""
    named = None if visible is None else [each.strip() for each in visible.split(",")]
    if named and named[0].startswith("MIG-"):
        return named  # a process sees one slice, however many are named
    if named is None and any(cards):
        return [x for number, slices in enumerate(cards) for x in slices or [str(number)]]
    if named is None:
        return list(map(str, range(count or len(cards))))
    return named[:count] or [x for x in named[:1] if cards and x not in ("", "-1", "NoDevFiles")]


def _listed_by_driver() -> tuple[list[list[str]], str | None]:
    """Return the MIG slices of each of NVIDIA's cards, and any fault of their driver."""
    listed = _listing()
    cards = re.split(r"^GPU ", listed, flags=re.MULTILINE)[1:]
    # Login nodes often have the program without a card, which it reports in other words.
    fault = re.search(r"Failed to initialize NVML: .*", listed)
    slices = [re.findall(r"UUID: (MIG-[^)\s]+)", card) for card in cards]
    return slices, fault[0] if fault else None


def _listing() -> str:
    if not shutil.which("nvidia-smi"):
        return ""
    done = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False)
    return done.stdout + done.stderr


def _try(gpu_id: str) -> dict[str, Any] | str:
    show_only([gpu_id])
    try:
        return {"id": gpu_id, **try_kernel(0)._asdict()}
    except GpuError as error:
        return str(error)


def _in_children(calls: Sequence[Callable[[], Any]]) -> list[Any]:
    """Make the calls side by side, each in its own process. One that crashes gives None."""
    fork, pipes = multiprocessing.get_context("fork"), []
    for call in calls:
        ours, theirs = fork.Pipe(duplex=False)
        fork.Process(target=lambda to, call: to.send(call()), args=(theirs, call)).start()
        theirs.close()
        pipes.append(ours)
    results = [None] * len(calls)
    for place, pipe in enumerate(pipes):
        with suppress(EOFError):
            results[place] = pipe.recv()
    for child in fork.active_children():
        child.join()
    return results


if __name__ == "__main__":
    print(json.dumps(_survey()), flush=True)
    os._exit(0)  # unloading torch would take a second
