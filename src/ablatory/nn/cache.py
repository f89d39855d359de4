"""The keys and values that a decoder layer keeps between the steps of a search."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from ablatory.nn.attention import KeyValues

SPARE_STEPS = 8


@dataclass
class LayerCache:
    """What one decoder layer has read of the source, and of the target so far."""

    source: KeyValues
    target: KeyValues | None = None
    _rooms: list[Tensor] = field(default_factory=list, init=False, repr=False)
    """The target's keys and values as (steps, rows, heads, width), with spare steps to fill."""

    def extend(self, latest: KeyValues) -> KeyValues:
        """Add the latest steps, and return all so far."""
        if self.target is None or torch.is_grad_enabled():
            self.target, self._rooms = latest.after(self.target), []
            return self.target
        start = self.target.keys.size(2)
        end = start + latest.keys.size(2)
        if not self._rooms or len(self._rooms[0]) < end:
            self._rooms = [_room(x, 2 * end + SPARE_STEPS) for x in _by_step(self.target)]
        for room, new in zip(self._rooms, _by_step(latest), strict=True):
            room[start:end] = new
        return self._fill_to(end)

    def select(self, rows: Tensor, same_sources: bool = False) -> "LayerCache":
        """Return the cache of those rows. With `same_sources`, each has the source that it had."""
        chosen = LayerCache(self.source if same_sources else self.source.select(rows))
        if self.target is None or torch.is_grad_enabled():
            chosen.target = self.target and self.target.select(rows)
        else:
            length = self.target.keys.size(2)
            chosen._rooms = [_room(x, length + SPARE_STEPS, rows) for x in _by_step(self.target)]
            chosen._fill_to(length)
        return chosen

    def _fill_to(self, length: int) -> KeyValues:
        self.target = KeyValues(*(room[:length].permute(1, 2, 0, 3) for room in self._rooms))
        return self.target


def _by_step(seen: KeyValues) -> list[Tensor]:
    return [each.permute(2, 0, 1, 3) for each in (seen.keys, seen.values)]


def _room(past: Tensor, steps: int, rows: Tensor | None = None) -> Tensor:
    """Copy those rows of the past, or all, to the beginning of a tensor with that many steps."""
    room = past.new_empty(steps, past.size(1) if rows is None else len(rows), *past.shape[2:])
    if rows is None:
        room[: len(past)] = past
    else:
        torch.index_select(past.flatten(2), 1, rows, out=room[: len(past)].flatten(2))
    return room
