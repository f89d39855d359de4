"""The three kinds of BLEU that papers report on Moses-tokenised text. A signature says which."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

from ablatory.measurement import Measurement
from ablatory.metrics.base import Lines, Metric, References
from ablatory.metrics.conventions import Conventions, conventions_for, looks_tokenised
from ablatory.metrics.translation import Bleu
from ablatory.text.languages import base, is_major, language_of

Change = Callable[[str], str]


class _MosesBleu(Metric):
    """Brings outputs and references to one form, from whichever each of them has."""

    TEXT: ClassVar[str]

    def __init__(self, conventions: Conventions, language: str | int | None = None) -> None:
        super().__init__(conventions)
        code = language_of(language)
        self.language = base(code) if code and is_major(code) else "en"

    def measure(self, hypotheses: Lines, references: References) -> Measurement:
        """Outputs may be tokenised where the references are raw, but not the reverse."""
        sample = [line or "" for line in references[0]]
        seen, stated = looks_tokenised(sample), self.conventions.tokenize == "none"
        tokenised = {
            "hyp": bool(stated or seen or looks_tokenised(hypotheses)),
            "ref": stated if seen is None else seen,
        }
        outputs = list(map(self.change(tokenised["hyp"]), hypotheses))
        change = self.change(tokenised["ref"])
        wanted = [[line and change(line) for line in each] for each in references]
        measured = self.bleu(sample).measure(outputs, wanted)
        changed = [
            side for side, is_so in tokenised.items() if is_so == (self.TEXT == "detokenised")
        ]
        moses = f"|moses-{self.language}:{'+'.join(changed)}" if changed else ""
        return replace(measured, signature=f"text:{self.TEXT}{moses}|{measured.signature}")

    def change(self, is_tokenised: bool) -> Change:
        return str if is_tokenised else self._tokenise

    def bleu(self, sample: Lines) -> Bleu:
        return Bleu(self.conventions, "none")

    @cached_property
    def _tokenise(self) -> Change:
        from sacremoses import MosesTokenizer

        tokenizer = MosesTokenizer(self.language)
        return lambda line: str(tokenizer.tokenize(line, return_str=True))


class TokenisedBleu(_MosesBleu):
    """BLEU on tokenised text, as multi-bleu.perl and fairseq-score count it."""

    TEXT = "tokenised"


class CompoundBleu(_MosesBleu):
    """Tokenised BLEU with hyphenated words split, as in most WMT14 en-de results."""

    TEXT = "compound-split"

    def change(self, is_tokenised: bool) -> Change:
        tokenise = super().change(is_tokenised)
        return lambda line: re.sub(r"(\S)-(\S)", r"\1 ##AT##-##AT## \2", tokenise(line))


class DetokenisedBleu(_MosesBleu):
    """sacrebleu's own BLEU. It compares with published scores only on raw references."""

    TEXT = "detokenised"

    def change(self, is_tokenised: bool) -> Change:
        from sacremoses import MosesDetokenizer

        detokenizer = MosesDetokenizer(self.language)
        return (lambda line: str(detokenizer.detokenize(line.split()))) if is_tokenised else str

    def bleu(self, sample: Lines) -> Bleu:
        return Bleu(conventions_for(self.language, tokenized=False, sample=sample))
