"""Decoding speed, with the systems taking turns so that a slow spell hits them all alike."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from ablatory.files import Json
from ablatory.models import Seq2Seq
from ablatory.search.translate import Search, translate
from ablatory.text.symbols import Tokens

WARM_UP_SENTENCES = 10
SINGLE_SENTENCES = 100
BATCHED_SENTENCES = 1000
ROUNDS = 3


@dataclass(frozen=True)
class System:
    model: Seq2Seq
    search: Search
    sources: Sequence[Tokens]
    max_length: int

    def seconds(self, sources: Sequence[Tokens]) -> float:
        """Time the way from token ids to token ids: the encoder, the search, any rescoring."""
        self._wait()
        started = time.perf_counter()
        translate(self.model, self.search, sources, self.max_length)
        self._wait()
        return time.perf_counter() - started

    def sample(self, size: int) -> list[Tokens]:
        """Return at most `size` evenly spaced sources, none of them empty."""
        usable = [source for source in self.sources if len(source) > 1]
        count = min(size, len(usable))
        return [usable[at * len(usable) // count] for at in range(count)]

    def _wait(self) -> None:
        if self.model.device.type == "cuda":
            torch.cuda.synchronize(self.model.device)


def time_systems(systems: Sequence[System]) -> list[Json]:
    singly = _take_turns(
        systems,
        [[[x] for x in each.sample(SINGLE_SENTENCES)] * ROUNDS for each in systems],
        WARM_UP_SENTENCES,
    )
    samples = [system.sample(BATCHED_SENTENCES) for system in systems]
    batched = _take_turns(systems, [[sample] * ROUNDS for sample in samples], warm_up=1)
    # A median over repeats keeps a speed-up within its repeats' range; a pooled one would not.
    repeats = [1000 * np.median(np.reshape(alone, (ROUNDS, -1)), 1) for alone in singly]
    return [
        {
            "batch_1_ms": float(np.median(medians)),
            "batch_1_p95_ms": 1000 * float(np.percentile(alone, 95)),
            "sentences_per_second": len(sample) / float(np.median(together)),
            "batch_1_repeats_ms": medians.tolist(),
            "batched_repeats": [len(sample) / seconds for seconds in together],
        }
        for alone, medians, together, sample in zip(singly, repeats, batched, samples, strict=True)
    ]


def _take_turns(
    systems: Sequence[System], jobs: Sequence[Sequence[Sequence[Tokens]]], warm_up: int
) -> list[list[float]]:
    """The seconds for each of each system's jobs. Its first jobs also run beforehand, untimed."""
    for system, own in zip(systems, jobs, strict=True):
        for job in own[:warm_up]:
            system.seconds(job)
    seconds: list[list[float]] = [[] for _ in systems]
    for turn in range(max(map(len, jobs))):
        for system, own, taken in zip(systems, jobs, seconds, strict=True):
            taken += map(system.seconds, own[turn : turn + 1])
    return seconds
