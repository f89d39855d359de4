"""The searches for a path through a decoder's graph."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

from ablatory.config.settings import NonNegative
from ablatory.models import Graph, Graphing, Seq2Seq
from ablatory.nn.dag import NEVER, trace_back
from ablatory.search.translate import count_passes, without_repeats
from ablatory.text.symbols import BLANK


class _AlongAPath(ABC):
    dedup: bool

    def __call__(self, model: Seq2Seq, source: Tensor, max_length: int) -> list[list[int]]:
        decoder = model.decoder_as(Graphing)
        graph = decoder.graph(model.encoder(source))
        count_passes(model, len(source))
        outputs = []
        for path, tokens in zip(self.paths(graph, max_length), graph.tokens.tolist(), strict=True):
            labels = [BLANK] * (path[-1] + 1)  # one for each vertex, as `inspect` shows them
            for at in path[1:-1]:
                labels[at] = tokens[at]
            outputs.append(decoder.read(labels))
        return [x[:max_length] for x in (without_repeats(outputs) if self.dedup else outputs)]

    @abstractmethod
    def paths(self, graph: Graph, max_length: int) -> list[list[int]]:
        """Return each row's vertices, from its first to its last."""


@dataclass(frozen=True)
class Lookahead(_AlongAPath):
    """Goes to the vertex of the best link plus `token_weight` times its token's log-probability."""

    token_weight: NonNegative
    dedup: bool

    def paths(self, graph: Graph, max_length: int) -> list[list[int]]:
        best = (graph.links + self.token_weight * graph.scores[:, None]).argmax(2)
        found = [[0] for _ in best]
        for path, onward, size in zip(found, best.tolist(), graph.sizes.tolist(), strict=True):
            while path[-1] < size - 1:
                path.append(onward[path[-1]])
        return found


@dataclass(frozen=True)
class Viterbi(_AlongAPath):
    """Shao et al. 2022: the best path of each length, and of those the best score / length^penalty.

    A `token_weight` of 1 is their Joint-Viterbi, and 0 goes by the links alone.
    """

    token_weight: NonNegative
    length_penalty: NonNegative
    dedup: bool

    def paths(self, graph: Graph, max_length: int) -> list[list[int]]:
        steps = graph.links + self.token_weight * graph.scores[:, None]
        scores, last = torch.full_like(graph.scores, NEVER), graph.sizes[:, None] - 1
        scores[:, 0] = 0
        origins, ends = [], []
        for length in range(1, min(steps.size(1), max_length + 2)):
            scores, origin = (scores[..., None] + steps).max(1)
            origins.append(origin)
            ends.append(scores.gather(1, last)[:, 0] / length**self.length_penalty)
        lengths = torch.stack(ends, 1).argmax(1) + 2
        paths = trace_back(origins, lengths, graph.sizes).tolist()
        return [path[:length] for path, length in zip(paths, lengths.tolist(), strict=True)]
