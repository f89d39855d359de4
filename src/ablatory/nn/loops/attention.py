"""Scaled dot-product attention over short sentences, with its gradients."""

from typing import Any

import torch
from torch import Tensor

from ablatory.nn.kernels import refuse_second_order
from ablatory.nn.loops.compiling import NOTHING, Array, Compiled, dense_rows
from ablatory.nn.loops.lanes import LANES, store
from ablatory.nn.loops.rows import add_scaled, blend, dot, dots, load, softmax


def attend(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, scale: float
) -> Tensor:
    """As torch's `scaled_dot_product_attention`, for (batch, heads, length, width) tensors."""
    if not queries.shape[:2] == keys.shape[:2] == values.shape[:2]:  # a loop checks no bounds
        shared = torch.broadcast_shapes(*(each.shape[:2] for each in (queries, keys, values)))
        queries, keys, values = (each.expand(*shared, -1, -1) for each in (queries, keys, values))
    inputs = dense_rows(queries), dense_rows(keys), dense_rows(values), mask, scale
    return _Attention.apply(*inputs) if torch.is_grad_enabled() else _attend(*inputs)[0]


def _attend(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, scale: float
) -> tuple[Tensor, Tensor]:
    batch, heads, length, _ = queries.shape
    weights = torch.empty(batch, heads, length, keys.size(2))
    term = (
        NOTHING.expand(*weights.shape[:3], 0)
        if mask is None
        else dense_rows(mask.float().expand_as(weights))
    )
    # Laid out by position, so that joining the heads moves nothing.
    output = values.new_empty(batch, length, heads, values.size(3)).transpose(1, 2)
    _forward(queries, keys, values, term, scale, weights, output)
    return output, weights


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        output, weights = _attend(*inputs)
        ctx.save_for_backward(*inputs[:3], weights)
        ctx.scale = inputs[-1]
        return output

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_order()
        *gradients, by_scores = map(torch.empty_like, ctx.saved_tensors)
        _backward(dense_rows(upstream[0]), *ctx.saved_tensors, ctx.scale, *gradients, by_scores)
        return *gradients, by_scores if ctx.needs_input_grad[3] else None, None


@Compiled
def _forward(
    queries: Array,
    keys: Array,
    values: Array,
    mask: Array,
    scale: float,
    weights: Array,
    output: Array,
) -> None:
    for b in range(len(queries)):
        for h in range(queries.shape[1]):
            weight = weights[b, h]
            dots(weight, queries[b, h], keys[b, h])
            for i in range(len(weight)):
                add_scaled(weight[i], scale, mask[b, h, i])
            softmax(weight)
            blend(output[b, h], weight, values[b, h], 1.0)


@Compiled
def _backward(
    upstream: Array,
    queries: Array,
    keys: Array,
    values: Array,
    weights: Array,
    scale: float,
    by_queries: Array,
    by_keys: Array,
    by_values: Array,
    by_scores: Array,
) -> None:
    for b in range(len(queries)):
        for h in range(queries.shape[1]):
            above, value, weight = upstream[b, h], values[b, h], weights[b, h]
            by_score = by_scores[b, h]
            dots(by_score, above, value)
            for i in range(len(above)):
                row, mean = by_score[i], dot(by_score[i], weight[i])
                for at in range(0, len(row), LANES):
                    store(row, at, load(weight[i], at) * (load(row, at) - mean))
            blend(by_queries[b, h], by_score, keys[b, h], scale)
            blend(by_keys[b, h], by_score.T, queries[b, h], scale)
            blend(by_values[b, h], weight.T, above, 1.0)
