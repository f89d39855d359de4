"""Loops for a search, which needs no gradient and often has a single row."""

import math

from ablatory.nn.loops.compiling import Array, Compiled, inlined
from ablatory.nn.loops.lanes import LANES, any_less, everywhere, load_or, store, total
from ablatory.nn.loops.rows import (
    add_scaled,
    dots,
    element,
    exp,
    four_dots,
    four_from,
    load,
    peak,
    softmax,
)


@Compiled
def project(rows: Array, weight: Array, bias: Array, out: Array) -> None:
    dots(out, rows, weight)
    for i in range(len(out)):
        add_scaled(out[i], 1.0, bias)


@Compiled
def add_to_each(rows: Array, bias: Array) -> None:
    for i in range(len(rows)):
        add_scaled(rows[i], 1.0, bias)


@Compiled
def attend_to(
    queries: Array, keys: Array, values: Array, places: Array, scale: float, odds: Array, out: Array
) -> None:
    """Query i of row b sees the keys at `places[b, i]`, but for those of -1.

    queries, out: (rows, length, heads, width); keys, values: (places, kv_heads, width).
    """
    heads, width = out.shape[2:]
    group = heads // keys.shape[1]
    for b in range(len(queries)):
        for i in range(queries.shape[1]):
            seen = places[b, min(i, places.shape[1] - 1)]
            for h in range(heads):
                query, key = queries[b, i, h], keys[:, h // group]
                for start in range(0, len(seen), 4):
                    p, q, r, s = four_from(start, len(seen))
                    found = four_dots(query, key[seen[p]], key[seen[q]], key[seen[r]], key[seen[s]])
                    odds[h, p], odds[h, q], odds[h, r], odds[h, s] = found
                row = odds[h]
                for j, place in enumerate(seen):
                    row[j] = row[j] * scale if place >= 0 else -math.inf
            softmax(odds)
            for h in range(heads):
                value = values[:, h // group]
                for at in range(0, width, 2 * LANES):
                    low = high = everywhere(0.0)
                    for j in range(len(seen)):
                        if seen[j] >= 0:
                            low += odds[h, j] * load(value[seen[j]], at)
                            high += odds[h, j] * load(value[seen[j]], at + LANES)
                    store(out[b, i, h], at, low)
                    store(out[b, i, h], at + LANES, high)


@Compiled
def top(rows: Array, best: Array, indices: Array) -> None:
    """Sorts each row's greatest numbers into `best`, which holds -inf at first."""
    for i in range(len(rows)):
        row, kept = rows[i], best[i]
        for at in range(0, len(row), LANES):
            if any_less(kept[-1], load_or(row, at, -math.inf)):
                for j in range(at, min(at + LANES, len(row))):
                    _insert(kept, indices[i], element(row, j), j)


@inlined
def _insert(values: Array, indices: Array, value: float, index: int) -> None:
    """Into falling values, of which the last drops out."""
    rank = len(values) - 1
    if value > values[rank]:
        while rank and value > values[rank - 1]:
            values[rank], indices[rank] = values[rank - 1], indices[rank - 1]
            rank -= 1
        values[rank], indices[rank] = value, index


@Compiled
def log_sum_exp(rows: Array, out: Array) -> None:
    for i in range(len(rows)):
        highest, sums = peak(rows[i]), everywhere(0.0)
        for at in range(0, rows.shape[1], LANES):
            sums += exp(load_or(rows[i], at, -math.inf) - highest)
        out[i] = highest + math.log(total(sums))
