"""BLEU, chrF and TER, with sacrebleu's tokenizers, statistics and signatures."""

from typing import Any, cast

import numpy as np

from ablatory.errors import InputError, unknown
from ablatory.metrics.conventions import Conventions
from ablatory.metrics.formulas import Array
from ablatory.metrics.measurement import Lines, Measurement, Metric, References
from ablatory.metrics.ngrams import count_ngrams


class _Sacrebleu(Metric):
    """sacrebleu is imported on first use: rendering a report needs only the formulas."""

    formula: str
    scorer: Any

    def measure(self, hypotheses: Lines, references: References) -> Measurement:
        if len(references) == 1 and hypotheses and None not in references[0]:
            statistics = self.against_one(hypotheses, cast(Lines, references[0]))
            self.scorer.num_refs = 1  # for the signature
        else:
            statistics = self.by_sacrebleu(hypotheses, references)
        return Measurement(statistics, self.formula, str(self.scorer.get_signature()))

    def by_sacrebleu(self, hypotheses: Lines, references: References) -> Array:
        # The public interface gives sums only; sacrebleu's own significance tests call this too.
        return np.array(self.scorer._extract_corpus_statistics(hypotheses, references), dtype=float)

    def against_one(self, hypotheses: Lines, reference: Lines) -> Array:
        """The same statistics, by a faster way if there is one."""
        return self.by_sacrebleu(hypotheses, [reference])


class Bleu(_Sacrebleu):
    formula = "bleu"

    def __init__(self, conventions: Conventions, tokenize: str | None = None) -> None:
        from sacrebleu.metrics.bleu import BLEU

        super().__init__(conventions)
        tokenize = tokenize or conventions.tokenize
        if tokenize not in BLEU.TOKENIZERS:
            raise unknown("BLEU tokenizer", tokenize, BLEU.TOKENIZERS)
        try:
            self.scorer = BLEU(tokenize=tokenize, force=True)
        except (RuntimeError, ImportError, OSError) as error:
            reason = " ".join(str(error).split())
            raise InputError(f"the BLEU tokenizer {tokenize} cannot be used: {reason}") from None

    def against_one(self, hypotheses: Lines, reference: Lines) -> Array:
        ours, theirs = (
            [self.scorer._preprocess_segment(line).split() for line in lines]
            for lines in (hypotheses, reference)
        )
        counts = count_ngrams(ours, theirs, self.scorer.max_ngram_order)
        return np.hstack([counts[:, 0, :2], counts[..., 2], counts[..., 0]])


class Chrf(_Sacrebleu):
    formula = "chrf"

    def __init__(self, conventions: Conventions, word_order: int = 0) -> None:
        """A `word_order` of 2 makes it chrF++."""
        from sacrebleu.metrics.chrf import CHRF

        super().__init__(conventions)
        self.scorer = CHRF(word_order=word_order)

    def against_one(self, hypotheses: Lines, reference: Lines) -> Array:
        sides, scorer = (hypotheses, reference), self.scorer
        ours, theirs = (["".join(line.split()) for line in lines] for lines in sides)
        counts = count_ngrams(ours, theirs, scorer.char_order)
        if scorer.word_order:
            ours, theirs = (list(map(scorer._remove_punctuation, lines)) for lines in sides)
            counts = np.hstack([counts, count_ngrams(ours, theirs, scorer.word_order)])
        # sacrebleu leaves out an order that the reference lacks.
        counts[..., 0] *= counts[..., 1] > 0
        return counts.reshape(len(counts), -1)


class Ter(_Sacrebleu):
    formula = "ter"
    lower_is_better = True

    def __init__(self, conventions: Conventions) -> None:
        from sacrebleu.metrics.ter import TER

        super().__init__(conventions)
        # Asian support acts only as a part of normalisation.
        self.scorer = TER(normalized=conventions.ideographic, asian_support=conventions.ideographic)
