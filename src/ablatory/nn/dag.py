"""Paths through a directed acyclic graph, which run from its first vertex to its last.

emissions: (batch, length, vertices), the log-probability of each target token at each vertex.
links: (batch, vertices, vertices), that of going from one vertex to another.
lengths, sizes: (batch,), each row's own numbers of tokens and of vertices.
"""

from typing import Any

import torch
from torch import Tensor

from ablatory.nn.kernels import refuse_second_order

NEVER = -1e9
"""A finite stand-in for log 0. With infinities, an unreachable vertex would give NaN."""
NEGLIGIBLE = -50
"""The least exponent that is computed. On a CPU, an `exp` that underflows is many times slower."""


def log_likelihood(emissions: Tensor, links: Tensor, lengths: Tensor, sizes: Tensor) -> Tensor:
    """Return for each row the log-probability of its target, summed over all paths."""
    found: Tensor = _AllPaths.apply(emissions, links, lengths, sizes)
    return found


class _AllPaths(torch.autograd.Function):
    """The forward-backward algorithm. Autograd would keep all links once for each token."""

    @staticmethod
    def forward(
        ctx: Any, emissions: Tensor, links: Tensor, lengths: Tensor, sizes: Tensor
    ) -> Tensor:
        before = [_start(emissions)]
        for emitted in emissions.unbind(1)[1:]:
            before.append(_logsumexp(before[-1][..., None] + links, 1) + emitted)
        alpha = torch.stack(before, 1)
        total = alpha[torch.arange(len(alpha), device=alpha.device), lengths - 1, sizes - 1]
        ctx.save_for_backward(emissions, links, lengths, sizes, alpha, total)
        return total

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_order()
        emissions, links, lengths, sizes, alpha, total = ctx.saved_tensors
        vertices = torch.arange(links.size(1), device=links.device)
        at_end = torch.where(vertices == sizes[:, None] - 1, 0, NEVER).to(links)
        alpha, beta = alpha - total[:, None, None], torch.full_like(at_end, NEVER)
        by_emissions, by_links = torch.zeros_like(emissions), torch.zeros_like(links)
        for token in reversed(range(emissions.size(1))):
            beta = at_end.where((lengths == token + 1)[:, None], beta)
            by_emissions[:, token] = _exp(alpha[:, token] + beta)
            if token:
                onward = links + (emissions[:, token] + beta)[:, None]
                by_links += _exp(alpha[:, token - 1, :, None] + onward)
                beta = _logsumexp(onward, 2)
        scale = upstream[0][:, None, None]
        return by_emissions * scale, by_links * scale, None, None


def best_path(emissions: Tensor, links: Tensor, lengths: Tensor, sizes: Tensor) -> Tensor:
    """Return the (batch, length) vertices of each target's likeliest path."""
    scores, origins = _start(emissions), []
    for emitted in emissions.unbind(1)[1:]:
        scores, origin = (scores[..., None] + links).max(1)
        scores = scores + emitted
        origins.append(origin)
    return trace_back(origins, lengths, sizes)


def trace_back(origins: list[Tensor], lengths: Tensor, sizes: Tensor) -> Tensor:
    """Follow each step's (batch, vertices) best predecessors. A path is padded with its end."""
    path = [sizes - 1]
    for token, origin in reversed(list(enumerate(origins, 1))):
        path.append(origin.gather(1, path[-1][:, None])[:, 0].where(token < lengths, path[-1]))
    return torch.stack(path[::-1], 1)


def _start(emissions: Tensor) -> Tensor:
    first = torch.full_like(emissions[:, 0], NEVER)
    first[:, 0] = emissions[:, 0, 0]
    return first


def _exp(scratch: Tensor) -> Tensor:
    return scratch.clamp_(min=NEGLIGIBLE).exp_()


def _logsumexp(scratch: Tensor, dim: int) -> Tensor:
    peak = scratch.amax(dim)
    return _exp(scratch.sub_(peak.unsqueeze(dim))).sum(dim).log() + peak
