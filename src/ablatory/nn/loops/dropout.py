"""Dropout and the residual sum. The mask is a function of one key, so it is never stored."""

from typing import Any

import torch
from torch import Tensor

from ablatory.nn.kernels import refuse_second_order
from ablatory.nn.loops.compiling import NOTHING, Array, Compiled
from ablatory.nn.loops.lanes import LANES, store, uniform, where_less
from ablatory.nn.loops.rows import load


class Drop(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, states: Tensor, residual: Tensor | None, rate: float) -> Tensor:
        ctx.key, ctx.rate, ctx.dtype = int(torch.randint(2**32, ())), rate, states.dtype
        output = states.new_empty(states.shape, dtype=torch.result_type(states, NOTHING))
        added = NOTHING if residual is None else residual.expand_as(states).contiguous().view(-1)
        _drop(states.contiguous().view(-1), added, ctx.key, rate, output.view(-1))
        return output

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_order()
        above = upstream[0].contiguous()
        by_states = torch.empty_like(above, dtype=ctx.dtype)
        _drop(above.view(-1), NOTHING, ctx.key, ctx.rate, by_states.view(-1))
        return by_states, above if ctx.needs_input_grad[1] else None, None


@Compiled
def _drop(values: Array, added: Array, key: int, rate: float, out: Array) -> None:
    for at in range(0, len(values), LANES):
        kept = load(values, at) * where_less(uniform(key, at), rate, 0.0, 1 / (1 - rate))
        store(out, at, kept + load(added, at) if len(added) else kept)
