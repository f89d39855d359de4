"""Layer normalisation that writes the type in which the next product runs."""

import math
from typing import Any

import torch
from torch import Tensor

from ablatory.nn.kernels import refuse_second_order
from ablatory.nn.loops.compiling import Array, Compiled
from ablatory.nn.loops.lanes import LANES, everywhere, load_or, store, total
from ablatory.nn.loops.rows import load


class Normalise(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, states: Tensor, gain: Tensor, bias: Tensor, eps: float, dtype: torch.dtype
    ) -> Tensor:
        rows = states.flatten(0, -2).contiguous()
        output = states.new_empty(states.shape, dtype=dtype)
        moments = torch.empty(len(rows), 2)
        normalise(rows, gain, bias, eps, moments, output.view_as(rows))
        ctx.save_for_backward(rows, gain, moments)
        return output

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_order()
        rows, gain, moments = ctx.saved_tensors
        by_rows, by_gain, by_bias = torch.empty_like(rows), *map(torch.zeros_like, (gain, gain))
        above = upstream[0].contiguous().view_as(rows)
        _backward(above, rows, gain, moments, by_rows, by_gain, by_bias)
        return by_rows.view_as(upstream[0]), by_gain, by_bias, None, None


@Compiled
def normalise(
    rows: Array, gain: Array, bias: Array, eps: float, moments: Array, out: Array
) -> None:
    width = len(gain)
    for i in range(len(rows)):
        sums = squares = everywhere(0.0)
        for at in range(0, width, LANES):
            sums += load(rows[i], at)
        mean = total(sums) / width
        for at in range(0, width, LANES):
            centred = load_or(rows[i], at, mean) - mean
            squares += centred * centred
        moments[i, 0], moments[i, 1] = mean, 1 / math.sqrt(total(squares) / width + eps)
    for i in range(len(rows)):
        for at in range(0, width, LANES):
            normal = (load(rows[i], at) - moments[i, 0]) * moments[i, 1]
            store(out[i], at, normal * load(gain, at) + load(bias, at))


@Compiled
def _backward(
    upstream: Array,
    rows: Array,
    gain: Array,
    moments: Array,
    by_rows: Array,
    by_gain: Array,
    by_bias: Array,
) -> None:
    width = len(gain)
    for i in range(len(rows)):
        mean, scale = moments[i, 0], moments[i, 1]
        sums = products = everywhere(0.0)
        for at in range(0, width, LANES):
            above, normal = load(upstream[i], at), (load(rows[i], at) - mean) * scale
            store(by_gain, at, load(by_gain, at) + above * normal)
            store(by_bias, at, load(by_bias, at) + above)
            sums += above * load(gain, at)
            products += above * load(gain, at) * normal
        shift, slope = total(sums) / width, total(products) / width
        for at in range(0, width, LANES):
            above, normal = load(upstream[i], at), (load(rows[i], at) - mean) * scale
            store(by_rows[i], at, (above * load(gain, at) - shift - normal * slope) * scale)
