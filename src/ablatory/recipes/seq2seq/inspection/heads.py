"""A model's heads: masking them, and how much its loss depends on each (Michel et al. 2019).

A gate on a head's output is a factor on that head's columns of the output projection. So both
work on those weights, and attention itself needs no gate.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ablatory.models import Batch, Seq2Seq
from ablatory.nn.attention import Attention
from ablatory.recipes.seq2seq.inspection.maps import Map


@dataclass(frozen=True, eq=False)
class Site:
    """One attention module."""

    kind: str
    layers: list[int]  # several, if they share it
    path: str
    heads: int
    projection: Tensor  # (width, heads * head_width)

    def by_head(self, matrix: Tensor) -> Tensor:
        """A (width, heads, head_width) view of the projection, or of its gradient."""
        return matrix.view(len(matrix), self.heads, -1)


Head = tuple[Site, int]


def find_sites(maps: Iterable[Map]) -> list[Site]:
    """Return the attention modules that decoding uses and that have an output projection."""
    sites: dict[nn.Module, Site] = {}
    for each in maps:
        if isinstance(module := each.module, Attention | nn.MultiheadAttention) and each.turn == 1:
            output = module.output if isinstance(module, Attention) else module.out_proj
            site = Site(each.kind, [], each.path, len(each.weights), output.weight)
            sites.setdefault(module, site).layers.append(each.layer)
    return list(sites.values())


@contextmanager
def masking(heads: Iterable[Head]) -> Iterator[None]:
    columns = [site.by_head(site.projection.detach())[:, head] for site, head in heads]
    before = [each.clone() for each in columns]
    try:
        for each in columns:
            each.zero_()
        yield
    finally:
        for each, values in zip(columns, before, strict=True):
            each.copy_(values)


def sensitivities(model: Seq2Seq, sites: Sequence[Site], pairs: Sequence[Batch]) -> list[Tensor]:
    """For each site, (heads,) means of |∂ loss / ∂ gate|.

    Each batch is one pair: within a batch, gradients of opposite signs would cancel.
    """
    totals = [torch.zeros(site.heads, dtype=torch.float64) for site in sites]
    projections = [site.projection.requires_grad_() for site in sites]
    # cuDNN has no backward pass for an RNN outside training.
    with torch.enable_grad(), torch.backends.cudnn.flags(enabled=False):
        for pair in pairs:
            loss = model(pair.to(model.device))["loss"] * len(pair.real)
            gradients = torch.autograd.grad(loss, projections, materialize_grads=True)
            for total, site, gradient in zip(totals, sites, gradients, strict=True):
                total += site.by_head(gradient * site.projection.detach()).sum((0, 2)).abs().cpu()
    for projection in projections:
        projection.requires_grad_(False)
    return [total / len(pairs) for total in totals]
