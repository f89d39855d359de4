"""Small operations on rows, of which the loops are made."""

import math
from typing import Any

from numba import uintp

from ablatory.nn.loops.compiling import Array, called, inlined
from ablatory.nn.loops.lanes import (
    LANES,
    everywhere,
    first,
    greatest,
    load_or,
    mantissa_as_exponent,
    store,
    total,
    transpose_square,
    where_less,
)

ROUNDER = 1.5 * 2**23 + 127
"""Added to a float32, it leaves the nearest whole number, as an exponent, in the lowest bits."""
LN_2 = math.log(2)


@inlined
def load(row: Array, at: int) -> Any:
    return load_or(row, at, 0.0)


@inlined
def element(row: Array, at: int) -> Any:
    return first(load(row, at))


@inlined
def exp(x: Any) -> Any:
    """For x <= 0: a power of two times the series of what is left. It is 0 below -87."""
    shifted = x * (1 / LN_2) + ROUNDER
    rest = x - (shifted - ROUNDER) * LN_2
    series = 1 / 24 + rest * (1 / 120 + rest * (1 / 720))
    series = 1 + rest * (1 + rest * (1 / 2 + rest * (1 / 6 + rest * series)))
    return where_less(x, -87.0, 0.0, series * mantissa_as_exponent(shifted))


@inlined
def peak(row: Array) -> Any:
    best = everywhere(-math.inf)
    for at in range(0, len(row), LANES):
        found = load_or(row, at, -math.inf)
        best = where_less(best, found, found, best)
    return greatest(best)


@inlined
def exponentiate(row: Array, top: float) -> Any:
    """exp(row - top) in place; returns its sum."""
    sums = everywhere(0.0)
    for at in range(0, len(row), LANES):
        odds = exp(load_or(row, at, -math.inf) - top)
        store(row, at, odds)
        sums += odds
    return total(sums)


@inlined
def add_scaled(row: Array, scale: float, term: Array) -> None:
    """row = scale * row + term"""
    for at in range(0, len(row), LANES):
        store(row, at, load(row, at) * scale + load(term, at))


@inlined
def softmax(rows: Array) -> None:
    for i in range(len(rows)):
        row = rows[i]
        add_scaled(row, 1 / exponentiate(row, peak(row)), row[:0])


@inlined
def lay_across(columns: Array, rows: Array) -> None:
    """Gives each of the first sixteen rows a lane of the (width, 16) columns. Other lanes get 0."""
    for at in range(0, rows.shape[1], LANES):
        for i in range(LANES):
            store(columns[at + i], 0, load(rows[i], at) if i < len(rows) else everywhere(0.0))
        transpose_square(columns[at:])


@inlined
def four_from(start: int, count: int) -> Any:
    """Rows to work on at once, so that no sum waits for itself. The last one may repeat."""
    last = count - 1
    second, third, fourth = min(start + 1, last), min(start + 2, last), min(start + 3, last)
    return uintp(start), uintp(second), uintp(third), uintp(fourth)  # unsigned: no test for -1


@inlined
def four_dots(row: Array, p: Array, q: Array, r: Array, s: Array) -> Any:
    w = x = y = z = everywhere(0.0)
    for at in range(0, len(row), LANES):
        shared = load(row, at)
        w += shared * load(p, at)
        x += shared * load(q, at)
        y += shared * load(r, at)
        z += shared * load(s, at)
    return total(w), total(x), total(y), total(z)


@inlined
def dots(out: Array, left: Array, right: Array) -> None:
    """out = left @ right.T"""
    for start in range(0, len(right), 4):
        p, q, r, s = four_from(start, len(right))
        for i in range(len(left)):
            found = four_dots(left[i], right[p], right[q], right[r], right[s])
            out[i, p], out[i, q], out[i, r], out[i, s] = found


@called
def blend(out: Array, weights: Array, rows: Array, scale: float) -> None:
    """out = scale * weights @ rows"""
    for at in range(0, out.shape[1], 2 * LANES):
        if at + LANES < out.shape[1]:  # two calls, so that each is compiled without the question
            _blend_span(out, weights, rows, scale, at, True)
        else:
            _blend_span(out, weights, rows, scale, at, False)


@inlined
def _blend_span(out: Array, weights: Array, rows: Array, scale: float, at: int, wide: bool) -> None:
    for start in range(0, len(out), 4):
        p, q, r, s = four_from(start, len(out))
        a = b = c = d = w = x = y = z = everywhere(0.0)
        for j in range(len(rows)):
            low = load(rows[j], at)
            a += low * weights[p, j]
            b += low * weights[q, j]
            c += low * weights[r, j]
            d += low * weights[s, j]
            if wide:
                high = load(rows[j], at + LANES)
                w += high * weights[p, j]
                x += high * weights[q, j]
                y += high * weights[r, j]
                z += high * weights[s, j]
        for i, low, high in ((p, a, w), (q, b, x), (r, c, y), (s, d, z)):
            store(out[i], at, low * scale)
            if wide:
                store(out[i], at + LANES, high * scale)
