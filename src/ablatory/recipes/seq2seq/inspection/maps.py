"""From a recording to attention maps, each with its kind, layer and pass."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ablatory.models import Seq2Seq
from ablatory.nn.watching import CapturedActivation
from ablatory.recipes.seq2seq.inspection.recording import Recording

FIRST_KINDS = ("encoder", "decoder", "cross")


@dataclass(frozen=True)
class Map:
    module: nn.Module
    path: str
    kind: str
    layer: int  # among those of its kind, from 1
    turn: int  # the pass of an iterative search, from 1
    weights: Tensor  # (heads, queries, keys)
    over_source: bool
    """Whether its keys are the source's tokens, and not the decoder's own."""


class Call(NamedTuple):
    module: nn.Module
    role: str
    number: int  # how often the module was called before, in this step or search


def assemble(model: Seq2Seq, recording: Recording) -> list[Map]:
    """A module with several paths is shared between layers, which call it in turn."""
    paths = defaultdict(list)
    for path, module in model.named_modules(remove_duplicate=False):
        paths[module].append(path)

    maps: list[Map] = []
    layers: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for call, weights, over_source in [*_whole(recording), *_stepwise(recording)]:
        turn, place = divmod(call.number, len(paths[call.module]))
        path = paths[call.module][place]
        if path.partition(".")[0] == "encoder":
            kind, over_source = "encoder", True
        elif call.role in ("self", "cross"):
            kind = "cross" if over_source else "decoder"
        else:
            kind = call.role
        layer = layers[kind].setdefault(path, len(layers[kind]) + 1)
        maps.append(Map(call.module, path, kind, layer, turn + 1, weights, over_source))
    kinds = [*FIRST_KINDS, *layers]
    return sorted(maps, key=lambda each: (kinds.index(each.kind), each.turn, each.layer))


def _calls(activations: list[CapturedActivation]) -> Iterator[tuple[Call, Tensor]]:
    made: Counter[tuple[nn.Module, str]] = Counter()
    for module, subject, role, weights in activations:
        if subject == "attention":
            yield Call(module, role, made[module, role]), weights.float()
            made[module, role] += 1


def _whole(recording: Recording) -> Iterator[tuple[Call, Tensor, bool]]:
    for call, weights in _calls(recording.at_once):
        _, queries, keys = weights.shape
        yield call, weights, call.role == "cross" or keys == len(recording.source) != queries


def _stepwise(recording: Recording) -> Iterator[tuple[Call, Tensor, bool]]:
    """Each step gives a row: its last, since a decoder without a cache repeats those before."""
    rows: defaultdict[Call, dict[int, Tensor]] = defaultdict(dict)
    for step, activations in enumerate(recording.steps):
        for call, weights in _calls(activations):
            rows[call][step] = weights[:, -1]

    for call, by_step in rows.items():
        (heads,), widths = {len(x) for x in by_step.values()}, {x.size(1) for x in by_step.values()}
        is_fixed = len(widths) == 1
        over_source = is_fixed and (call.role == "cross" or widths == {len(recording.source)})
        steps = len(recording.steps)
        weights = torch.zeros(heads, steps, max(*widths, 0 if over_source else steps))
        for step, row in by_step.items():
            first = 0 if over_source else max(0, step + 1 - row.size(1))  # a window's latest keys
            weights[:, step, first : first + row.size(1)] = row
        yield call, weights, over_source
