"""A stack of Transformer layers run on arrays, for searches on a CPU.

At a few rows, calling modules and torch costs ten times the arithmetic. This reads the modules' own
weights, and stands in only for a stack that is made of the parts named here, with nothing watching.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ablatory.nn.attention import Attention
from ablatory.nn.dropout import Dropout
from ablatory.nn.kernels import MOST_QUERIES_FOR_LOOPS, MOST_ROWS_FOR_LOOPS, searching_by_loops
from ablatory.nn.layers import Residual
from ablatory.nn.loops.compiling import NOTHING, Array, as_array
from ablatory.nn.loops.decoding import attend_to, project
from ablatory.nn.loops.norm import normalise
from ablatory.nn.norm import Norm
from ablatory.nn.positions import Complex, Learned, Positions, Sinusoidal
from ablatory.nn.scores import Dot, ScaledDot, SummaryOnly
from ablatory.nn.watching import watched

KNOWN = {
    *(nn.ModuleList, nn.Linear, nn.ReLU, nn.Identity),
    *(Attention, Dropout, Norm, Residual),
    *(Dot, ScaledDot, SummaryOnly),
    *(Positions, Sinusoidal, Learned, Complex),
}
FEED_FORWARD = [nn.Linear, nn.ReLU, nn.Linear]
_allowed = ContextVar("direct", default=True)


@contextmanager
def allowing_direct(allowed: bool) -> Iterator[None]:
    token = _allowed.set(allowed)
    try:
        yield
    finally:
        _allowed.reset(token)


def is_known(module: nn.Module) -> bool:
    """A layer's class vouches for itself with `sublayers`. A subclass may compute anything."""
    kind, parts = type(module), list(filter(None, module._modules.values()))
    feeds_forward = kind is nn.Sequential and list(map(type, parts)) == FEED_FORWARD
    return (
        (kind in KNOWN or feeds_forward or "sublayers" in vars(kind))
        and not (module.training or module._forward_hooks or module._forward_pre_hooks)
        and not watched(module)
        and all(map(is_known, parts))
    )


def can_run_directly(layers: nn.Module, states: Tensor) -> bool:
    short = states.size(1) <= MOST_QUERIES_FOR_LOOPS
    return short and searching_by_loops(states) and _allowed.get() and is_known(layers)


def has_direct_stack(part: nn.Module) -> bool:
    lists = (each for each in part.modules() if isinstance(each, nn.ModuleList))
    return any(is_known(each) and any(hasattr(x, "sublayers") for x in each) for each in lists)


def places_of(mask: Tensor) -> Array:
    """From an additive mask over each row's own keys, to where those that it shows are kept."""
    rows, shown = len(mask), np.isfinite(as_array(mask)[:, 0])
    return np.where(shown, np.arange(rows * mask.size(-1)).reshape(rows, 1, -1), -1)


class DirectStack:
    """It keeps the keys and values of all that it has been given, and never reorders them."""

    def __init__(self, layers: Any, source: Tensor | None = None) -> None:
        self.kept = 0
        self.sublayers = [
            (
                _Residual(around),
                _Attention(part, source) if isinstance(part, Attention) else _FeedForward(part),
            )
            for layer in layers
            for around, part in layer.sublayers()
        ]

    def __call__(
        self, states: Tensor, own: Array, source: Array = None, waves: Tensor | None = None
    ) -> Tensor:
        """`own` and `source` are (rows, length or 1, keys) places."""
        rows, waves = _rows(states), None if waves is None else _rows(waves)
        for around, part in self.sublayers:
            output = part(around.before(rows), own, source, waves)
            rows = around.after(np.add(output, rows, out=output) if around.connected else output)
        self.kept += len(rows)
        return torch.from_numpy(rows).view(states.shape)


def _rows(states: Tensor) -> Array:
    return as_array(states.contiguous()).reshape(-1, states.size(-1))


class _Linear:
    def __init__(self, module: Any) -> None:
        self.module, self.weight = module, as_array(module.weight.contiguous())
        self.bias = as_array(NOTHING if module.bias is None else module.bias)

    def __call__(self, rows: Array) -> Array:
        if len(rows) > MOST_ROWS_FOR_LOOPS:
            return self.module.forward(torch.from_numpy(rows)).numpy()
        project.on_float32(
            rows, self.weight, self.bias, out := np.empty((len(rows), len(self.weight)), "f")
        )
        return out


class _Norm:
    def __init__(self, module: nn.Module) -> None:
        self.terms = (
            (as_array(module.weight), as_array(module.bias), module.eps)
            if isinstance(module, Norm)
            else ()
        )

    def __call__(self, rows: Array) -> Array:
        if not self.terms:
            return rows
        normalise.on_float32(
            rows, *self.terms, np.empty((len(rows), 2), "f"), out := np.empty_like(rows)
        )
        return out


class _Residual:
    def __init__(self, module: Residual) -> None:
        self.before, self.after = _Norm(module.before), _Norm(module.after)
        self.connected = module.connected


class _FeedForward:
    def __init__(self, module: Any) -> None:
        widen, _, narrow = module
        self.widen, self.narrow = _Linear(widen), _Linear(narrow)

    def __call__(self, rows: Array, *_: Array) -> Array:
        return self.narrow(np.maximum(wide := self.widen(rows), 0, out=wide))


class _Attention:
    def __init__(self, module: Attention, source: Tensor | None) -> None:
        self.module, self.scale = module, module.score.dot_scale
        self.query, self.output = _Linear(module.query), _Linear(module.output)
        self.keys, self.values = (_Pool(x, module.kv_heads) for x in (module.key, module.value))
        if source is not None and module.role == "cross":
            self.keys.add(_rows(source))
            self.values.add(_rows(source))

    def __call__(self, rows: Array, own: Array, source: Array, waves: Array) -> Array:
        role = self.module.role
        asking, places = waves if role == "positional" else rows, source if role == "cross" else own
        if role != "cross":
            self.keys.add(asking)
            self.values.add(rows)
        by_head = len(places), len(rows) // len(places), self.module.heads, -1
        queries, odds = (
            self.query(asking).reshape(by_head),
            np.empty((self.module.heads, places.shape[2]), "f"),
        )
        seen, mixed = (self.keys.heads, self.values.heads), np.empty_like(rows)
        attend_to.on_float32(queries, *seen, places, self.scale, odds, mixed.reshape(by_head))
        return self.output(mixed)


class _Pool:
    """A projection of every row so far, with room for as many again."""

    def __init__(self, module: nn.Linear, heads: int) -> None:
        self.project, self.size = _Linear(module), 0
        self.heads = np.empty((0, heads, module.out_features // heads), "f")

    def add(self, rows: Array) -> None:
        new = self.project(rows).reshape(-1, *self.heads.shape[1:])
        start, self.size = self.size, self.size + len(rows)
        if not start:
            self.heads = new
            return
        if self.size > len(self.heads):
            old, self.heads = self.heads, np.empty((2 * self.size, *new.shape[1:]), "f")
            self.heads[:start] = old[:start]
        self.heads[start : self.size] = new
