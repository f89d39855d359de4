"""Finds many keys at once. Among millions, a binary search would miss the cache at every step."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
"""Multiplying by 2**64 over the golden ratio spreads keys evenly (Knuth)."""
ABSENT = -1

Key = TypeVar("Key", np.int64, np.uint64)


def distinct(keys: NDArray[Key]) -> NDArray[Key]:
    """Sorted. `np.unique` takes several times the memory and the time."""
    ordered = np.sort(keys)
    return np.delete(ordered, np.flatnonzero(ordered[1:] == ordered[:-1]))


class KeyIndex:
    """A hash table with linear probing, at most half full."""

    def __init__(self, keys: NDArray[np.int64]) -> None:
        self._keys, self._bits = keys, (2 * len(keys)).bit_length()
        self._slots = np.full(2**self._bits, ABSENT, np.int32)
        waiting, slots = np.arange(len(keys), dtype=np.int32), self._home(keys)
        while len(waiting):
            free = self._slots[slots] == ABSENT
            self._slots[slots[free]] = waiting[free]
            unplaced = self._slots[slots] != waiting
            waiting, slots = waiting[unplaced], self._next(slots[unplaced])

    def positions(self, wanted: NDArray[np.int64]) -> NDArray[np.int32]:
        """Where each stands among the keys, or ABSENT."""
        flat = wanted.ravel()
        slots = self._home(flat)
        found = self._slots[slots]
        elsewhere = np.flatnonzero((found != ABSENT) & (self._keys[found] != flat))
        slots = slots[elsewhere]
        while len(elsewhere):
            slots = self._next(slots)
            found[elsewhere] = there = self._slots[slots]
            still = (there != ABSENT) & (self._keys[there] != flat[elsewhere])
            elsewhere, slots = elsewhere[still], slots[still]
        return found.reshape(wanted.shape)

    def _home(self, keys: NDArray[np.int64]) -> NDArray[np.int64]:
        return ((keys.view(np.uint64) * GOLDEN) >> np.uint64(64 - self._bits)).view(np.int64)

    def _next(self, slots: NDArray[np.int64]) -> NDArray[np.int64]:
        return (slots + 1) & (len(self._slots) - 1)
