from dataclasses import dataclass

import torch
from torch import Tensor

from ablatory.config.settings import Natural, NonNegative
from ablatory.models import Seq2Seq
from ablatory.nn.ranking import likeliest
from ablatory.search.stepping import begin, forbid, length_limits
from ablatory.text.symbols import BOS, EOS


@dataclass(frozen=True)
class Greedy:
    """The likeliest token at each step."""

    max_ratio: NonNegative
    max_extra: Natural

    def __call__(self, model: Seq2Seq, source: Tensor, max_length: int) -> list[list[int]]:
        decoder, state = begin(model, source)
        limits = length_limits(source, self.max_ratio, self.max_extra, max_length)
        output = source.new_full((len(source), int(limits.max()) + 1), EOS)
        open_rows = torch.arange(len(source), device=source.device)
        tokens = torch.full_like(open_rows, BOS)
        for step in range(output.size(1)):
            tokens = likeliest(forbid(decoder.step(tokens, state)))
            tokens = tokens.masked_fill(limits[open_rows] == step, EOS)
            output[open_rows, step] = tokens
            going = (tokens != EOS).nonzero()[:, 0]
            if len(going) == 0:
                break
            if len(going) < len(tokens):
                open_rows, tokens, state = open_rows[going], tokens[going], state.select(going)
        return [row[: row.index(EOS)] for row in output.tolist()]
