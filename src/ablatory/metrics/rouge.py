"""ROUGE F1, counted by rouge-score on words of any script."""

from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from itertools import chain
from typing import Literal

import regex

from ablatory.metrics.base import Lines, SentenceMean
from ablatory.metrics.conventions import Conventions

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
WORD = regex.compile(
    rf"(?V1)[[{UNSPACED}]&&[\p{{L}}\p{{N}}]]\p{{M}}*|[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]+"
)
SENTENCE_END = regex.compile(
    rf"(?<=[.!?।؟])\s+|(?<=[。！？])|(?<=[{UNSPACED}][.!?．])|(?<=\D[.!?．])(?=[{UNSPACED}])"
)
LATEX = r"(?:abla|e|eq|eg|u|ot|otin|mid|leq|geq|orm|exists|ewline|oindent|onumber)(?![a-z])"
MARK = regex.compile(
    rf"(?i:</?[ts]>|<(?:n|q|nl|sep|sent)>|\[(?:X_)?SEP\]|<br ?/?>)|\\n(?!{LATEX})|[\n\u2028]"
)
"""What summarisers' files have between sentences. A cell's line break is read as the last."""


def sentences(text: str, at_marks_only: bool = False) -> list[str]:
    parts = MARK.split(text)
    parts = parts if at_marks_only else [x for part in parts for x in SENTENCE_END.split(part)]
    return [each for each in parts if each.strip()]


def _are_marked(texts: Iterable[str]) -> bool:
    """Tell whether most texts of several sentences mark them, so that `Mr. Li` needs no split."""
    votes = [len(sentences(text, True)) > 1 for text in texts if len(sentences(text)) > 1]
    return 2 * sum(votes) > len(votes)


class _Tokenizer:
    """rouge-score's own tokenizer drops all but a-z and 0-9. On those, the two agree."""

    def __init__(self, stem: bool) -> None:
        from nltk.stem.porter import PorterStemmer

        self.stemmer = PorterStemmer() if stem else None

    def tokenize(self, text: str) -> list[str]:
        words = WORD.findall(text.lower())
        return [self.stemmer.stem(x) if self.stemmer and len(x) > 3 else x for x in words]


class Rouge(SentenceMean):
    """ROUGE F1 of each output against the reference that suits it best."""

    def __init__(
        self,
        conventions: Conventions,
        kind: Literal["rouge1", "rouge2", "rougeL", "rougeLsum"],
        stem: bool = False,
    ) -> None:
        from rouge_score.rouge_scorer import RougeScorer

        super().__init__(conventions)
        self.kind, self.stem = kind, stem
        self.scorer = RougeScorer([kind], tokenizer=_Tokenizer(stem))

    def sentences(
        self, hypotheses: Lines, references: Sequence[Lines], sources: Lines
    ) -> Iterator[float]:
        ours, theirs = _are_marked(hypotheses), _are_marked(chain.from_iterable(references))
        for hypothesis, given in zip(hypotheses, references, strict=True):
            # rougeLsum takes each line for a sentence.
            output = "\n".join(sentences(hypothesis, ours))
            wanted = ["\n".join(sentences(text, theirs)) for text in given]
            yield 100 * float(self.scorer.score_multi(wanted, output)[self.kind].fmeasure)

    def method(self) -> str:
        stem = "porter" if self.stem else "no"
        return f"{self.kind}:f1|refs:best|tok:unicode|stem:{stem}|version:{version('rouge-score')}"
