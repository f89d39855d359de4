"""Scaled dot-product attention over short sentences, with its gradients.

Each query has a lane, so a softmax runs down the keys and never adds across lanes.
"""

import math
from typing import Any

import torch
from torch import Tensor

from ablatory.nn.kernels import refuse_second_order
from ablatory.nn.loops.compiling import NOTHING, Array, Compiled, dense_rows, inlined
from ablatory.nn.loops.lanes import LANES, everywhere, store, where_less
from ablatory.nn.loops.rows import blend, exp, lay_across, load


def attend(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, scale: float
) -> Tensor:
    """As torch's `scaled_dot_product_attention`, for (batch, heads, length, width) tensors."""
    if queries.size(3) != keys.size(3) or keys.size(2) != values.size(2):  # no loop checks bounds
        shapes = ", ".join(str(tuple(each.shape)) for each in (queries, keys, values))
        raise ValueError(f"queries, keys and values of {shapes} do not fit each other")
    if not queries.shape[:2] == keys.shape[:2] == values.shape[:2]:
        shared = torch.broadcast_shapes(*(each.shape[:2] for each in (queries, keys, values)))
        queries, keys, values = (each.expand(*shared, -1, -1) for each in (queries, keys, values))
    inputs = dense_rows(queries), dense_rows(keys), dense_rows(values), mask, scale
    return _Attention.apply(*inputs) if torch.is_grad_enabled() else _attend(*inputs)[0]


def _attend(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, scale: float
) -> tuple[Tensor, Tensor]:
    batch, heads, length, _ = queries.shape
    weights = torch.empty(batch, heads, keys.size(2), _in_whole_lanes(length))
    if mask is None:
        term = NOTHING.expand(*weights.shape[:3], 0)
    else:
        by_key = mask.float().expand(*mask.shape[:-2], length, keys.size(2)).mT
        term = by_key.contiguous().expand(*weights.shape[:3], length)
    # Laid out by position, so that joining the heads moves nothing.
    output = values.new_empty(batch, length, heads, values.size(3)).transpose(1, 2)
    _forward(queries, keys, values, term, scale, _columns_for(queries), weights, output)
    return output, weights


def _in_whole_lanes(count: int) -> int:
    return math.ceil(count / LANES) * LANES


def _columns_for(rows: Tensor) -> Tensor:
    return torch.empty(_in_whole_lanes(rows.size(3)), LANES)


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
        above, (*inputs, weights) = dense_rows(upstream[0]), ctx.saved_tensors
        gradients, mask_learns = list(map(torch.empty_like, inputs)), ctx.needs_input_grad[3]
        # Unless the mask wants them, all heads take turns in one place, which stays in the cache.
        by_scores = torch.empty(weights.shape[0 if mask_learns else 2 :]).expand_as(weights)
        _backward(above, *inputs, weights, ctx.scale, _columns_for(above), *gradients, by_scores)
        return *gradients, by_scores[..., : above.size(2)].mT if mask_learns else None, None


@inlined
def _dots_by_lane(out: Array, left: Array, right: Array, columns: Array, scale: float) -> None:
    """out = scale * left @ right.T"""
    for at in range(0, len(right), LANES):
        lay_across(columns, right[at:])
        blend(out[:, at : at + LANES], left, columns[: left.shape[1]], scale)


@Compiled
def _forward(
    queries: Array,
    keys: Array,
    values: Array,
    mask: Array,
    scale: float,
    columns: Array,
    weights: Array,
    output: Array,
) -> None:
    for b in range(len(queries)):
        for h in range(queries.shape[1]):
            weight, term = weights[b, h], mask[b, h]
            _dots_by_lane(weight, keys[b, h], queries[b, h], columns, scale)
            for at in range(0, weight.shape[1], LANES):
                peak, total = everywhere(-math.inf), everywhere(0.0)
                for j in range(len(weight)):
                    score = load(weight[j], at) + load(term[j], at)
                    store(weight[j], at, score)
                    peak = where_less(peak, score, score, peak)
                for j in range(len(weight)):
                    odds = exp(load(weight[j], at) - peak)
                    store(weight[j], at, odds)
                    total += odds
                share = 1 / total
                for j in range(len(weight)):
                    store(weight[j], at, load(weight[j], at) * share)
            blend(output[b, h], weight.T, values[b, h], 1.0)


@Compiled
def _backward(
    upstream: Array,
    queries: Array,
    keys: Array,
    values: Array,
    weights: Array,
    scale: float,
    columns: Array,
    by_queries: Array,
    by_keys: Array,
    by_values: Array,
    by_scores: Array,
) -> None:
    for b in range(len(queries)):
        for h in range(queries.shape[1]):
            above, weight, by_score = upstream[b, h], weights[b, h], by_scores[b, h]
            _dots_by_lane(by_score, values[b, h], above, columns, 1.0)
            for at in range(0, weight.shape[1], LANES):
                mean = everywhere(0.0)
                for j in range(len(weight)):
                    mean += load(weight[j], at) * load(by_score[j], at)
                for j in range(len(weight)):
                    store(by_score[j], at, load(weight[j], at) * (load(by_score[j], at) - mean))
            blend(by_queries[b, h], by_score.T, keys[b, h], scale)
            blend(by_keys[b, h], by_score, queries[b, h], scale)
            blend(by_values[b, h], weight, above, 1.0)
