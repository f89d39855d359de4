"""A stack of Transformer layers run on arrays, for searches on a CPU.

At a few rows, calling modules and torch costs ten times the arithmetic. This reads the modules' own
weights, and stands in only for a stack that is made of the parts named here, with nothing watching.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import chain
from operator import contains
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ablatory.nn.attention import Attention
from ablatory.nn.dropout import Dropout
from ablatory.nn.kernels import MOST_QUERIES_FOR_LOOPS, MOST_ROWS_FOR_LOOPS, searching_by_loops
from ablatory.nn.layers import Residual
from ablatory.nn.loops.compiling import NOTHING, Array, as_array
from ablatory.nn.loops.decoding import add_to_each, attend_to, project
from ablatory.nn.loops.norm import normalise
from ablatory.nn.norm import Norm
from ablatory.nn.positions import Complex, Learned, Positions, Sinusoidal
from ablatory.nn.scores import Dot, ScaledDot, SummaryOnly
from ablatory.nn.watching import is_hooked, watched

KNOWN_PARTS: dict[type, list[Any]] = {
    Attention: [
        {Dot, ScaledDot, SummaryOnly},
        {Positions, Sinusoidal, Learned, Complex},
        *[{nn.Linear}] * 4,
    ],
    Residual: [{Norm, nn.Identity}, {Norm, nn.Identity}, {Dropout}],
    nn.Sequential: [{nn.Linear}, {nn.ReLU}, {nn.Linear}],
}
"""What each of a module's children may be, in their order."""
_forced: ContextVar[bool | None] = ContextVar("direct", default=None)


@contextmanager
def forcing_direct(direct: bool) -> Iterator[None]:
    """Stacks that can run directly do so at any length, or never."""
    token = _forced.set(direct)
    try:
        yield
    finally:
        _forced.reset(token)


def can_run_directly(layers: Any, states: Tensor) -> bool:
    short, forced = states.size(1) <= MOST_QUERIES_FOR_LOOPS, _forced.get()
    return (short if forced is None else forced) and searching_by_loops(states) and _known(layers)


def has_direct_stack(part: nn.Module) -> bool:
    stacks = [each for each in part.modules() if isinstance(each, nn.ModuleList)]
    willing = all(getattr(each, "may_run_directly", True) for each in part.modules())
    return willing and any(len(each) and _known(each) for each in stacks)


def _known(layers: Any) -> bool:
    """A layer's class vouches for itself with `sublayers`. A subclass may compute anything."""
    return (
        all("sublayers" in vars(type(layer)) for layer in layers)
        and all(_has_known_parts(x) for layer in layers for x in chain(*layer.sublayers()))
        and _is_left_alone(layers)
    )


def _has_known_parts(module: nn.Module) -> bool:
    kinds, parts = KNOWN_PARTS.get(type(module), []), module._modules.values()
    if isinstance(module, Attention) and not module.is_plain_dot():
        return False
    return 0 < len(kinds) == len(parts) and all(map(contains, kinds, map(type, parts)))


def _is_left_alone(module: Any) -> bool:
    return not (module.training or watched(module) or is_hooked(module)) and all(
        _is_left_alone(part) for part in module._modules.values() if part is not None
    )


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


@dataclass
class Places:
    """Where a direct stack keeps what each row sees. A beam reorders these, and no keys."""

    stack: DirectStack
    source: Array  # (rows, 1, source_length)
    target: Array  # (rows, 1, length)

    @classmethod
    def start(cls, layers: Any, source: Tensor, mask: Tensor) -> "Places":
        places = places_of(mask)
        return cls(DirectStack(layers, source), places, places[..., :0])

    @property
    def length(self) -> int:
        return int(self.target.shape[2])

    def select(self, rows: Tensor) -> "Places":
        return Places(self.stack, self.source[rows.numpy()], self.target[rows.numpy()])

    def advance(self, states: Tensor) -> Tensor:
        rows, length, _ = states.shape
        new = self.stack.kept + np.arange(rows * length).reshape(rows, 1, length)
        seen = self.target = np.concatenate([self.target, new], 2)
        if length > 1:
            seen = np.where(np.tri(length, dtype=bool), seen, -1)
        return self.stack(states, seen, self.source)


def _rows(states: Tensor) -> Array:
    return as_array(states.contiguous()).reshape(-1, states.size(-1))


class _Linear:
    def __init__(self, module: Any) -> None:
        self.weight = as_array(module.weight.contiguous())
        self.bias = as_array(NOTHING if module.bias is None else module.bias)
        self.columns: Tensor | None = None

    def __call__(self, rows: Array, out: Array = None) -> Array:
        out = np.empty((len(rows), len(self.weight)), "f") if out is None else out
        if len(rows) <= MOST_ROWS_FOR_LOOPS:
            project.on_float32(rows, self.weight, self.bias, out)
        else:
            torch.mm(torch.from_numpy(rows), self._columns(), out=torch.from_numpy(out))
            add_to_each.on_float32(out, self.bias)
        return out

    def _columns(self) -> Tensor:
        """A dense transpose multiplies faster, but only a second use repays the copy."""
        if self.columns is None:
            self.columns = torch.from_numpy(self.weight.T)
        else:
            self.columns = self.columns.contiguous()
        return self.columns


class _Norm:
    def __init__(self, module: nn.Module) -> None:
        self.terms: tuple[Any, ...] = ()
        if isinstance(module, Norm):
            self.terms = as_array(module.weight), as_array(module.bias), module.eps

    def __call__(self, rows: Array) -> Array:
        if not self.terms:
            return rows
        moments, out = np.empty((len(rows), 2), "f"), np.empty_like(rows)
        normalise.on_float32(rows, *self.terms, moments, out)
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
        queries = self.query(asking).reshape(by_head)
        odds = np.empty((self.module.heads, places.shape[2]), "f")
        seen, mixed = (self.keys.heads, self.values.heads), np.empty_like(rows)
        attend_to.on_float32(queries, *seen, places, self.scale, odds, mixed.reshape(by_head))
        return self.output(mixed)


class _Pool:
    """A projection of every row so far, with room for as many again."""

    def __init__(self, module: nn.Linear, heads: int) -> None:
        self.project, self.size = _Linear(module), 0
        self.heads = np.empty((0, heads, module.out_features // heads), "f")

    def add(self, rows: Array) -> None:
        start, self.size = self.size, self.size + len(rows)
        if self.size > len(self.heads):
            old, room = self.heads, 2 * self.size if start else self.size
            self.heads = np.empty((room, *old.shape[1:]), "f")
            self.heads[:start] = old[:start]
        self.project(rows, out=self.heads[start : self.size].reshape(len(rows), -1))
