from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from ablatory.metrics.base import Metric, References
from ablatory.models import Rescoring, Seq2Seq
from ablatory.models.batching import make_batch
from ablatory.nn.kernels import kernels_for
from ablatory.process_group import ProcessGroup
from ablatory.search.translate import Search, in_batches, translate
from ablatory.text.encoded import EncodedSplit
from ablatory.text.symbols import PAD, Tokens
from ablatory.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class Validation:
    split: EncodedSplit
    sources: list[str]
    references: References
    tokenizer: Vocabulary
    search: Search
    metrics: dict[str, Metric]
    max_length: int
    team: ProcessGroup

    def __call__(self, model: Seq2Seq) -> dict[str, float]:
        model.eval()
        scores = self._scores(model) if self.metrics else {}
        loss = self._loss(model)
        model.train()
        return {"loss": loss, **scores}

    def _scores(self, model: Seq2Seq) -> dict[str, float]:
        encoded = self.split.source.take(range(len(self.sources)))
        outputs = translate(model, self.search, encoded, self.max_length, team=self.team)
        texts = (
            list(map(self.tokenizer.decode, outputs, self.sources)),
            self.references,
            self.sources,
        )
        return {name: metric(*texts).score for name, metric in self.metrics.items()}

    @torch.inference_mode()
    def _loss(self, model: Seq2Seq) -> float:
        """Return the loss per target token, without label smoothing."""
        source, target = self.split.source, self.split.target
        lengths = dict(enumerate(np.maximum(source.lengths, target.lengths).tolist()))

        def shares(rows: Sequence[int]) -> list[float]:
            batch = make_batch(*self.split.take(rows)).to(model.device)
            return [float(model(batch)["loss"]) * len(batch.real) / len(rows)] * len(rows)

        budget = kernels_for(model.device).tokens_per_search
        found = in_batches(shares, lengths, budget, self.team)
        return sum(found.values()) / int(target.lengths.sum())


@torch.inference_mode()
def sentence_losses(
    model: Seq2Seq, sources: Sequence[Tokens], targets: Sequence[Tokens], team: ProcessGroup
) -> list[float]:
    """Return the negative log-probability of each target, given its source."""

    def losses(rows: Sequence[int]) -> list[float]:
        batch = make_batch([sources[x] for x in rows], [targets[x] for x in rows]).to(model.device)
        log_probs = model.decoder_as(Rescoring).log_probs(model.encoder(batch.source), batch.target)
        picked = log_probs.gather(2, batch.target[..., None])[..., 0]
        found: list[float] = (-picked.masked_fill(batch.target == PAD, 0).sum(1)).tolist()
        return found

    lengths = {
        row: max(map(len, pair)) for row, pair in enumerate(zip(sources, targets, strict=True))
    }
    found = in_batches(losses, lengths, kernels_for(model.device).tokens_per_search, team)
    return [found[row] for row in lengths]
