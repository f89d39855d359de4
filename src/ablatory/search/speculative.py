"""Greedy search in fewer passes: the model checks a whole guess at once."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ablatory.config.settings import Count, Natural, NonNegative
from ablatory.models import Memory, Rescoring, Seq2Seq, SequentialDecoder
from ablatory.models.batching import pad
from ablatory.nn.ranking import likeliest
from ablatory.search.stepwise import forbid, length_limits
from ablatory.search.translate import Search, count_passes
from ablatory.text.symbols import EOS, UNK

LONGEST_MATCH = 3


class Drafter(NamedTuple):
    model: Seq2Seq
    search: Search


@dataclass(frozen=True)
class Speculative:
    """Xia et al. 2023. Without a drafter it is Jacobi decoding (Santilli et al. 2023).

    A pass keeps the guess up to its first token that is not the model's likeliest, and the model's
    own token there. It reads the output from its start, so rows of a batch need no common cache.
    """

    draft_with: Drafter | None
    block: Count
    max_ratio: NonNegative
    max_extra: Natural

    def __call__(self, model: Seq2Seq, source: Tensor, max_length: int) -> list[list[int]]:
        limits = length_limits(source, self.max_ratio, self.max_extra, max_length).tolist()
        memory, tally = model.encoder(source), model.decoder.tally
        drafts: list[list[int]] = [[] for _ in limits]
        if self.draft_with:
            drafts = self.draft_with.search(self.draft_with.model, source, max_length)
            tally["empty_drafts"] = tally["empty_drafts"] + drafts.count([])
        kept: list[list[int]] = [[] for _ in limits]
        guesses = dict(enumerate(drafts))
        while guesses:
            count_passes(model, len(guesses))
            for row, guess in guesses.items():
                filled = guess if self.draft_with else guess + [UNK] * self.block
                guesses[row] = filled[: min(self.block, limits[row] - len(kept[row]))]
            for row, best in self._verify(model, memory, kept, guesses).items():
                guess = guesses.pop(row)
                agreed = next((at for at, x in enumerate(guess) if x != best[at]), len(guess))
                kept[row] += best[: agreed + 1]
                if EOS not in kept[row] and len(kept[row]) < limits[row]:
                    guesses[row] = _resumed(drafts[row], kept[row]) or best[agreed + 1 :]
        outputs = [x[: [*x, EOS].index(EOS)][:limit] for x, limit in zip(kept, limits, strict=True)]
        tally["accepted"] = tally["accepted"] + sum(len(x) + 1 for x in outputs)
        return outputs

    def _verify(
        self, model: Seq2Seq, memory: Memory, kept: list[list[int]], guesses: dict[int, list[int]]
    ) -> dict[int, list[int]]:
        """Return for each row the likeliest token in place of each of its guess's, and after it."""
        device, decoder = memory.states.device, model.decoder
        rows = torch.tensor(list(guesses), device=device)
        memory = Memory(*(each[rows] for each in memory if each is not None))
        target = pad([[*kept[row], *guess, EOS] for row, guess in guesses.items()]).to(device)
        sizes = [len(guess) + 1 for guess in guesses.values()]
        places = [
            number * target.size(1) + len(kept[row]) + at
            for number, (row, size) in enumerate(zip(guesses, sizes, strict=True))
            for at in range(size)
        ]
        if isinstance(decoder, SequentialDecoder) and decoder.predicts_by_words:
            logits = decoder.words.logits(decoder(memory, target).flatten(0, 1)[places])
        else:
            logits = model.decoder_as(Rescoring).log_probs(memory, target).flatten(0, 1)[places]
        best = likeliest(forbid(logits)).cpu().split(sizes)  # type: ignore[no-untyped-call]
        return {row: own.tolist() for row, own in zip(guesses, best, strict=True)}


def _resumed(draft: list[int], kept: list[int]) -> list[int]:
    """Return the draft from where the last kept tokens stand in it, nearest to their own place."""
    for size in range(min(LONGEST_MATCH, len(kept)), 0, -1):
        ends = [at for at in range(size, len(draft) + 1) if draft[at - size : at] == kept[-size:]]
        if ends:
            return draft[min(ends, key=lambda at: abs(at - len(kept))) :]
    return []
