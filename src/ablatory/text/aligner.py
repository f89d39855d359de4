"""IBM model 2 with a prior that favours the diagonal (Dyer et al. 2013), trained by EM.

Pairs of equal lengths share their prior, so they are handled together, as one array of
(pairs, target_length, source_length). Nothing here is random.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma

from ablatory.text.key_index import ABSENT, KeyIndex, distinct
from ablatory.text.symbols import Tokens

Array = NDArray[np.float64]
Integers = NDArray[np.int64]

ITERATIONS = 4
FIRST_TENSION, TENSION_RANGE = 4.0, (0.1, 14.0)
CONCENTRATION = 0.01  # of the Dirichlet prior on each source word's translations
UNSEEN = 1e-9
NULL = -1
WORD_BITS = 31
CELLS_AT_ONCE = 2**17


@dataclass(frozen=True)
class _Group:
    rows: list[int]
    sources: Integers  # (pairs, 1 + source_length), the null word first
    targets: Integers  # (pairs, target_length)

    def keys(self) -> Integers:
        """(pairs, target_length, 1 + source_length): a number for each pair of words."""
        return ((self.sources[:, None, :] - NULL) << WORD_BITS) + self.targets[:, :, None]

    def closeness(self) -> Array:
        """(target_length, source_length): minus the distance from the diagonal."""
        target, source = self.targets.shape[1], self.sources.shape[1] - 1
        rows, columns = (np.arange(1, length + 1) / length for length in (target, source))
        return np.asarray(-np.abs(rows[:, None] - columns))


class Aligner:
    def __init__(
        self, sources: Sequence[Tokens], targets: Sequence[Tokens], null: float = 0.0
    ) -> None:
        """Learn from the pairs. `null` is the chance that a target word has no source word."""
        self.null, self.tension = null, FIRST_TENSION
        groups = list(_groups(sources, targets))
        self._keys = distinct(np.concatenate([distinct(group.keys().ravel()) for group in groups]))
        self._index = KeyIndex(self._keys)
        self._table = np.ones(len(self._keys))
        cells = [self._index.positions(group.keys()) for group in groups]
        for iteration in range(ITERATIONS):
            self._iterate(groups, cells, tune_tension=iteration > 0)

    def align(self, sources: Sequence[Tokens], targets: Sequence[Tokens]) -> list[Integers]:
        """For each target word, the position of its source word, or -1 for none."""
        links = [np.full(len(target), NULL) for target in targets]
        for group in _groups(sources, targets, CELLS_AT_ONCE):
            found = self._index.positions(group.keys())
            chances = np.where(found == ABSENT, UNSEEN, self._table[found])
            likeliest = (chances * self._prior(group)).argmax(-1)
            for row, positions in zip(group.rows, likeliest, strict=True):
                links[row] = positions - 1
        return links

    def _prior(self, group: _Group) -> Array:
        words = (1 - self.null) * _softmax(self.tension * group.closeness())
        return np.pad(words, ((0, 0), (1, 0)), constant_values=self.null)

    def _iterate(
        self, groups: list[_Group], cells: list[NDArray[np.int32]], tune_tension: bool
    ) -> None:
        counts, usage = np.zeros(len(self._keys)), []
        for group, cell in zip(groups, cells, strict=True):
            posterior = self._table[cell] * self._prior(group)
            posterior /= posterior.sum(-1, keepdims=True)
            np.add.at(counts, cell.ravel(), posterior.ravel())
            usage.append((group.closeness(), posterior.sum(0)[:, 1:]))
        if tune_tension:
            self._tune_tension(usage)
        # Variational Bayes, which keeps a rare word from claiming all of its sentence.
        counts += CONCENTRATION
        source = self._keys >> WORD_BITS
        self._table = np.exp(digamma(counts) - digamma(np.bincount(source, counts))[source])

    def _tune_tension(self, usage: list[tuple[Array, Array]]) -> None:
        """Move the prior's mean distance from the diagonal towards that of the expected links."""
        links = sum(expected.sum() for _, expected in usage)
        observed = sum((closeness * expected).sum() for closeness, expected in usage)
        for _ in range(8):
            predicted = sum(
                (_softmax(self.tension * closeness) * closeness).sum(1) @ expected.sum(1)
                for closeness, expected in usage
            )
            step = 20 * (observed - predicted) / links
            self.tension = float(np.clip(self.tension + step, *TENSION_RANGE))


def _groups(
    sources: Sequence[Tokens], targets: Sequence[Tokens], most_cells: int = sys.maxsize
) -> Iterator[_Group]:
    rows = defaultdict(list)
    for row, (source, target) in enumerate(zip(sources, targets, strict=True)):
        if len(source) and len(target):
            rows[len(source), len(target)].append(row)
    for lengths, alike in rows.items():
        size = max(1, most_cells // prod(lengths))
        for part in (alike[at : at + size] for at in range(0, len(alike), size)):
            words = np.array([sources[row] for row in part], np.int64)
            with_null = np.pad(words, ((0, 0), (1, 0)), constant_values=NULL)
            yield _Group(part, with_null, np.array([targets[row] for row in part], np.int64))


def _softmax(scores: Array) -> Array:
    odds = np.exp(scores)
    return np.asarray(odds / odds.sum(-1, keepdims=True))
