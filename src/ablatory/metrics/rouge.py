"""ROUGE F1, counted by rouge-score on words of any script."""

from importlib.metadata import version

import regex

from ablatory.metrics.conventions import Conventions
from ablatory.metrics.measurement import Lines, SentenceMean

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
WORD = regex.compile(
    rf"(?V1)[[{UNSPACED}]&&[\p{{L}}\p{{N}}]]\p{{M}}*|[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]+"
)
SENTENCE_END = regex.compile(
    rf"(?<=[.!?।؟])\s+|(?<=[。！？])|(?<=[{UNSPACED}][.!?．])|(?<=\D[.!?．])(?=[{UNSPACED}])"
)


def sentences(text: str) -> list[str]:
    return [each for each in SENTENCE_END.split(text) if each.strip()]


class _Tokenizer:
    """rouge-score's own tokenizer drops all but a-z and 0-9. On those, the two agree."""

    def __init__(self, stem: bool) -> None:
        from nltk.stem.porter import PorterStemmer

        self.stemmer = PorterStemmer() if stem else None

    def tokenize(self, text: str) -> list[str]:
        words = WORD.findall(text.lower())
        return [self.stemmer.stem(x) if self.stemmer and len(x) > 3 else x for x in words]


class Rouge(SentenceMean):
    """Each output against the reference that suits it best."""

    def __init__(self, conventions: Conventions, kind: str, stem: bool = False) -> None:
        from rouge_score.rouge_scorer import RougeScorer

        super().__init__(conventions)
        self.kind, self.stem = kind, stem
        self.scorer = RougeScorer([kind], tokenizer=_Tokenizer(stem))

    def sentence(self, hypothesis: str, references: Lines) -> float:
        # rougeLsum takes each line for a sentence.
        output, *wanted = ("\n".join(sentences(text)) for text in (hypothesis, *references))
        return 100 * float(self.scorer.score_multi(wanted, output)[self.kind].fmeasure)

    def method(self) -> str:
        stem = "porter" if self.stem else "no"
        return f"{self.kind}:f1|refs:best|tok:unicode|stem:{stem}|version:{version('rouge-score')}"
