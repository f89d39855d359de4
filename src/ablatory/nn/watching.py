"""How a module shows `ablatory inspect` what it computes. Unwatched, each call is one look-up."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from torch import Tensor, nn

Subject = Literal["attention", "source", "output", "choice"]


class CapturedActivation(NamedTuple):
    module: nn.Module
    subject: Subject
    name: str
    values: Tensor


_logs: dict[nn.Module, list[CapturedActivation]] = {}


def watched(module: nn.Module) -> bool:
    """Ask before computing anything only to show it."""
    return module in _logs


def is_hooked(module: nn.Module) -> bool:
    """Whether calling it does more than its class says, so that nothing may stand in for it."""
    return bool(module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module))


def show_attention(module: nn.Module, weights: Tensor, role: str) -> None:
    """(rows, heads, queries, keys) weights. The role is `self`, `cross`, or a name for a tab."""
    _show(module, "attention", role, weights)


def show_source(module: nn.Module, name: str, values: Tensor) -> None:
    """(rows, source_length): a number for each source token."""
    _show(module, "source", name, values)


def show_output(module: nn.Module, name: str, values: Tensor) -> None:
    """(rows, length): a number for each step just taken, or for each slot."""
    _show(module, "output", name, values)


def show_choice(model: nn.Module, rows: Tensor) -> None:
    """(sources,): which of its candidates a search has kept for each source."""
    _show(model, "choice", "", rows)


def _show(module: nn.Module, subject: Subject, name: str, values: Tensor) -> None:
    if (log := _logs.get(module)) is not None:
        log.append(CapturedActivation(module, subject, name, values.detach().to("cpu", copy=True)))


@contextmanager
def watching(model: nn.Module) -> Iterator[list[CapturedActivation]]:
    """Gives a list that fills with all that the model's modules show, in order."""
    modules, log = list(model.modules()), list[CapturedActivation]()
    _logs.update(dict.fromkeys(modules, log))
    try:
        yield log
    finally:
        for module in modules:
            del _logs[module]
