"""Greedy and beam search by CTranslate2, a compiled engine."""

import tempfile
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor

from ablatory.config.settings import Count, Natural, NonNegative
from ablatory.models import Seq2Seq
from ablatory.models.ctranslate2 import convert
from ablatory.search.stepwise import length_limits
from ablatory.search.translate import Candidate, count_passes
from ablatory.text.symbols import EOS


class CTranslate2:
    """Converts a model when it first meets it. Its beam stops by that engine's own rule."""

    def __init__(
        self,
        beam_size: Count,
        length_penalty: NonNegative,
        compute_type: Literal["float32", "int8"],
        max_ratio: NonNegative,
        max_extra: Natural,
    ) -> None:
        self.beam_size, self.length_penalty = beam_size, length_penalty
        self.compute_type, self.max_ratio, self.max_extra = compute_type, max_ratio, max_extra
        self._engines: dict[tuple[Seq2Seq, int], Any] = {}

    def __call__(self, model: Seq2Seq, source: Tensor, max_length: int) -> list[list[int]]:
        return [own[0].tokens for own in self._search(model, source, max_length, None)]

    def ranked(
        self, model: Seq2Seq, source: Tensor, max_length: int, count: int
    ) -> list[list[Candidate]]:
        return self._search(model, source, max_length, count)

    def _search(
        self, model: Seq2Seq, source: Tensor, max_length: int, count: int | None
    ) -> list[list[Candidate]]:
        """Search with the engine. Without a `count`, it computes no scores."""
        limits = length_limits(source, self.max_ratio, self.max_extra, max_length).tolist()
        beam_size = max(self.beam_size, count or 1)
        if beam_size > 1 and len(set(limits)) > 1:
            # The engine has one limit for a batch, and a beam that runs on may end otherwise.
            groups = [[at for at, x in enumerate(limits) if x == limit] for limit in set(limits)]
            apart = (self._search(model, source[rows], max_length, count) for rows in groups)
            by_row = dict(zip(chain(*groups), chain(*apart), strict=True))
            return [by_row[row] for row in range(len(limits))]
        results = self.engine(model, max_length).translate_batch(
            [list(map(str, row[: row.index(EOS)])) for row in source.tolist()],
            beam_size=beam_size,
            num_hypotheses=count or 1,
            return_scores=bool(count),
            length_penalty=self.length_penalty,
            max_input_length=0,
            min_decoding_length=0,
            max_decoding_length=max(1, *limits),
        )
        found = [
            [
                Candidate(list(map(int, tokens[:limit])), score)
                for tokens, score in zip(each.hypotheses, each.scores or [0.0], strict=True)
            ]
            for each, limit in zip(results, limits, strict=True)
        ]
        if self.beam_size == 1:
            count_passes(model, sum(len(own[0].tokens) + 1 for own in found))
        return found

    def engine(self, model: Seq2Seq, max_length: int) -> Any:
        """Return the engine's translator, whose tokens are our numbers, spelt out."""
        import ctranslate2

        if (key := (model, torch.get_num_threads())) not in self._engines:
            decoder: Any = model.decoder
            numbers = list(map(str, range(len(decoder.words.weight))))
            with tempfile.TemporaryDirectory() as folder:
                convert(model, numbers, Path(folder), max_length, int8=False)
                self._engines[key] = ctranslate2.Translator(
                    folder,
                    device=model.device.type,
                    device_index=model.device.index or 0,
                    compute_type=self.compute_type,
                    intra_threads=key[1],
                )
        return self._engines[key]
