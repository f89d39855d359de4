"""Several candidates for each source, by a run's search or by the nearest one that has several."""

from dataclasses import dataclass, replace
from typing import Any, Self

from torch import Tensor

from ablatory.errors import InputError
from ablatory.models import Proposing, Seq2Seq
from ablatory.search.parallel import Argmax, LengthBeam
from ablatory.search.speculative import Speculative
from ablatory.search.stepwise import Beam, Greedy
from ablatory.search.translate import Candidate, Ranking, Search


@dataclass(frozen=True)
class NBest:
    search: Ranking
    samples: int

    @classmethod
    def of(cls, search: Search, model: Seq2Seq, count: int) -> Self:
        """Widen a search that holds fewer than `count` candidates."""
        wider: Any = search
        if isinstance(search, Greedy | Speculative):
            wider = Beam(count, 1.0, search.max_ratio, search.max_extra)
        elif isinstance(search, Argmax) and isinstance(model.decoder, Proposing):
            wider = LengthBeam(count, search.dedup)
        if not isinstance(wider, Ranking):
            raise InputError(
                f"--nbest needs several candidates, and {type(search).__name__} has one"
            )
        for name in {"beam_size", "samples"}.intersection(
            getattr(wider, "__dataclass_fields__", ())
        ):
            wider = replace(wider, **{name: max(count, getattr(wider, name))})  # type: ignore[type-var]
        return cls(wider, count)

    def __call__(self, model: Seq2Seq, source: Tensor, max_length: int) -> list[list[Candidate]]:
        return self.search.ranked(model, source, max_length, self.samples)
