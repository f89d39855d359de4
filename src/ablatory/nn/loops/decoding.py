"""Loops for a search, which needs no gradient and often has a single row."""

import math

from ablatory.nn.loops.compiling import Array, Compiled
from ablatory.nn.loops.lanes import LANES, everywhere, load_or, store, total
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
        row, kept, index = rows[i], best[i], indices[i]
        for start in range(0, len(row), 8 * LANES):
            block = row[start : start + 8 * LANES]
            if peak(block) > kept[-1]:
                for j in range(len(block)):
                    value, rank = element(block, j), len(kept)
                    while rank and value > kept[rank - 1]:
                        if rank < len(kept):
                            kept[rank], index[rank] = kept[rank - 1], index[rank - 1]
                        rank -= 1
                    if rank < len(kept):
                        kept[rank], index[rank] = value, start + j


@Compiled
def log_sum_exp(rows: Array, out: Array) -> None:
    for i in range(len(rows)):
        highest, sums = peak(rows[i]), everywhere(0.0)
        for at in range(0, rows.shape[1], LANES):
            sums += exp(load_or(rows[i], at, -math.inf) - highest)
        out[i] = highest + math.log(total(sums))
