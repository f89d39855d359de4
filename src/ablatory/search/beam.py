from dataclasses import dataclass

import torch
from torch import Tensor

from ablatory.config.settings import Count, Natural, NonNegative
from ablatory.models import Seq2Seq
from ablatory.nn.ranking import best_of, log_partition
from ablatory.search.stepping import begin, forbid, length_limits
from ablatory.text.symbols import BOS, EOS


@dataclass(frozen=True)
class Beam:
    """Beam search for the best log-probability / length^length_penalty, the end token counted.

    A sentence is searched until no open hypothesis could still beat its best finished one.
    """

    beam_size: Count
    length_penalty: NonNegative
    max_ratio: NonNegative
    max_extra: Natural

    def __call__(self, model: Seq2Seq, source: Tensor, max_length: int) -> list[list[int]]:
        decoder, state = begin(model, source)
        limits = length_limits(source, self.max_ratio, self.max_extra, max_length)
        winners = source.new_full((len(source), int(limits.max()) + 1), EOS)
        best = torch.full((len(source),), -torch.inf, device=source.device)

        sentences = torch.arange(len(source), device=source.device)  # those still searched
        scores = torch.zeros_like(best)[:, None]  # (sentences, beam)
        prefixes = torch.full_like(sentences, BOS)[:, None]  # (sentences * beam, length)
        for step in range(winners.size(1)):
            must_end = (limits[sentences] == step).repeat_interleave(scores.size(1))
            logits = decoder.step(prefixes[:, -1], state)
            scores = scores - log_partition(logits).view_as(scores)
            scores, parents, tokens = self._extend(scores, forbid(logits, must_end))

            ended = tokens == EOS
            finished = scores.where(ended, -torch.inf) / (step + 1) ** self.length_penalty
            top, slot = finished.max(1)
            wins = top > best[sentences]
            best[sentences[wins]] = top[wins]
            winners[sentences[wins], :step] = prefixes[parents[wins, slot[wins]], 1:]

            scores = scores.masked_fill(ended, -torch.inf)
            # A log-probability only falls, so its best case is to stay and be spread the widest.
            hope = scores.amax(1) / (limits[sentences] + 1) ** self.length_penalty
            going = hope > best[sentences]
            if not going.any():
                break
            rows = parents[going].flatten()
            prefixes = torch.cat([prefixes[rows], tokens[going].view(-1, 1)], 1)
            sentences, scores, state = sentences[going], scores[going], state.select(rows)
        return [row[: row.index(EOS)] for row in winners.tolist()]

    def _extend(self, scores: Tensor, logits: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The best continuations: their scores, parent rows and tokens, each (sentences, beam)."""
        (count, beam), each = scores.shape, min(self.beam_size, logits.size(1))
        best, tokens = best_of(logits, each)
        candidates = (best + scores.view(-1, 1)).view(count, -1)
        scores, choices = candidates.topk(min(self.beam_size, candidates.size(1)))
        first_rows = torch.arange(count, device=scores.device)[:, None] * beam
        return scores, first_rows + choices // each, tokens.view(count, -1).gather(1, choices)
