from dataclasses import dataclass

import numpy as np
import torch

from ablatory.corpora.batches import cut_by_tokens
from ablatory.corpora.encoded import EncodedSplit
from ablatory.corpora.tokenizer import Tokenizer
from ablatory.metrics import Bleu, Chrf, Conventions
from ablatory.models import Seq2Seq
from ablatory.models.batching import make_batch
from ablatory.search import Search, translate

BATCH_TOKENS = 2048


@dataclass(frozen=True)
class Validation:
    split: EncodedSplit
    references: list[str]
    tokenizer: Tokenizer
    search: Search
    conventions: Conventions
    max_length: int

    def __call__(self, model: Seq2Seq) -> dict[str, float]:
        model.eval()
        sources = self.split.source.take(range(len(self.references)))
        outputs = translate(model, self.search, sources, self.max_length, BATCH_TOKENS)
        hypotheses = [self.tokenizer.decode(tokens) for tokens in outputs]
        scores = {
            "loss": self._loss(model),
            "bleu": Bleu(self.conventions)(hypotheses, [self.references]).score,
            "chrf": Chrf(self.conventions)(hypotheses, [self.references]).score,
        }
        model.train()
        return scores

    @torch.inference_mode()
    def _loss(self, model: Seq2Seq) -> float:
        """Per target token, without label smoothing."""
        source, target = self.split.source, self.split.target
        lengths = np.maximum(source.lengths, target.lengths)
        order = np.argsort(lengths, kind="stable")
        total = 0.0
        for span in cut_by_tokens(lengths[order], BATCH_TOKENS):
            batch = make_batch(*self.split.take(order[span])).to(model.device)
            total += float(model(batch)["loss"]) * len(batch.real)
        return total / int(target.lengths.sum())
