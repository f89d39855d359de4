"""Signs that a file of outputs was not finished for scoring, so that its score says little."""

import re
from array import array
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from ablatory.measurement import Measurement
from ablatory.metrics.base import Lines
from ablatory.text.words import WORD

DESCRIPTIONS = {
    "tokenised": "are tokenised, and the references are not",
    "raw": "are not tokenised, and the references are",
    "lower-cased": "are lower-cased, and the references are not",
    "cased": "are not lower-cased, and the references are",
    "escaped": "have escapes such as &quot; that the references lack",
    "unescaped": "lack the references' escapes, such as &quot;",
    "garbled": "or the references have letters such as Ã¤, from being read in the wrong encoding",
    "as code": "are written as a program's values, such as ['…'] or \\u00e4",
    "subwords": "are in subwords",
    "special tokens": "hold special tokens such as <pad> or </s>",
    "sentence marks": "and the references differ in marks between sentences, such as <n>",
    "out of order": "are out of order: many fit another line's reference",
}
OUT_OF_ORDER = "out of order"
SIGNS = {  # a pattern, the fault of outputs that alone have it, and that of outputs that lack it
    r"[^\s.]\s[.,](?!\S)|[\u3040-\u9fff] [\u3040-\u9fff]+ ": ("tokenised", "raw"),
    r"&(amp|lt|gt|quot|apos|#\d+|#x[0-9a-fA-F]+);|@[-,.]@": ("escaped", "unescaped"),
    r"Ã[\x80-\xbf–-™ƒŒ-ž]|â€": ("garbled", "garbled"),
    r"@@( |$)|(^| )[▁Ġ]| ##\w|￭": ("subwords", None),
    r"\\(u[0-9a-f]{4}|x[0-9a-f]{2})|^(\[|b)['\"].*['\"]\]?$": ("as code", None),
    r"(?i:<(?!/?(t|n|q|nl|sent|br|unk)>)[/|]?\w+\|?>|\[/?(pad|cls|sep|[ebs]os|end|inst|mask)\])"
    r"|>>\w+<<|\[[a-z]{2}_[A-Z]{2}\]"
    r"|^(__[a-z]{2,3}__|[a-z]{3}_[A-Z][a-z]{3}|[a-z]{2}_[A-Z]{2}) ": ("special tokens", None),
    r"(?i:</?t>|<(n|q|nl|sent)>)": ("sentence marks", "sentence marks"),
}
HARMLESS = {
    "rouge": {"tokenised", "raw", "lower-cased", "cased", "sentence marks"},
    "text:": {"tokenised", "raw", "escaped", "unescaped"},
    "case:lc": {"lower-cased", "cased"},
    **{word: {"tokenised", "raw"} for word in ("space:no", "tok:zh", "tok:char")},
}
"""What the metrics whose signatures have these words undo by themselves."""
SAMPLE, FEWEST_LINES = 400, 2
SIMILAR, MISPLACED = 0.4, 0.04
"""The cosine from which an output fits a reference, and the share of lines that may fit another."""


def find_faults(outputs: Lines, references: Sequence[str | None]) -> list[str]:
    """Return those of `DESCRIPTIONS` that hold for the outputs."""
    wanted = [line or "" for line in references]
    return [*_forms(outputs, wanted), *[OUT_OF_ORDER] * _are_out_of_order(outputs, wanted)]


def harming(faults: Sequence[str], measured: Measurement) -> set[str]:
    """Return those of the faults that change that measurement."""
    undone = (x for word, each in HARMLESS.items() if word in measured.signature for x in each)
    return set(faults) - set(undone)


def _forms(outputs: Lines, references: Lines) -> Iterator[str]:
    def lines_with(sign: str) -> list[int]:
        return [sum(map(bool, map(re.compile(sign).search, x))) for x in (outputs, references)]

    for sign, (having, lacking) in SIGNS.items():
        ours, theirs = lines_with(sign)
        # Raw text has a stray space here and there, but seldom a stray escape or token.
        fewest = max(len(outputs) / (4 if having == "tokenised" else 200), FEWEST_LINES)
        if ours >= max(fewest, 4 * theirs):
            yield having
        # Outputs without any quote lack no escape.
        is_lacking = lacking != "unescaped" or 2 * lines_with("[\"'&]")[0] > theirs
        if lacking and is_lacking and theirs >= max(fewest, 10 * ours):
            yield lacking
    ours, theirs = (sum(line != line.lower() for line in x) for x in (outputs, references))
    have_case = all(
        sum(line != line.upper() for line in x) > len(x) / 2 for x in (outputs, references)
    )
    if have_case and max(ours, theirs) > max(
        len(outputs) / 2, 20 * min(ours, theirs), FEWEST_LINES
    ):
        yield "cased" if ours > theirs else "lower-cased"


def _are_out_of_order(outputs: Lines, references: Lines) -> bool:
    """Count the outputs that are each other's best match with a reference from another line."""
    ours, theirs = _weighted_words(outputs, references)
    own = np.asarray(ours.multiply(theirs).sum(1)).ravel()
    lines = np.unique(np.linspace(0, len(outputs) - 1, SAMPLE).astype(int))
    by_word, misplaced = (ours.T.tocsr(), theirs.T.tocsr()), 0
    for line in lines[own[lines] < SIMILAR]:
        fits = (ours[[line]] @ by_word[1]).toarray()[0]
        other = int(fits.argmax())
        if fits[other] > max(SIMILAR, 3 * own[line], 3 * own[other]):
            misplaced += (theirs[[other]] @ by_word[0]).max() <= fits[other] * 1.001
    return bool(misplaced >= max(FEWEST_LINES + 1, MISPLACED * len(lines)))


def _weighted_words(outputs: Lines, references: Lines) -> tuple[Any, Any]:
    """Return two (lines, words) matrices, whose rows have unit length and favour rare words."""
    from scipy import sparse  # slow to import

    numbers: dict[str, int] = {}
    words, ends = array("i"), [0]
    for line in chain(outputs, references):
        own = set(WORD.findall(re.sub(r"[^\w\s]", " ", line.lower())))
        words.extend(numbers.setdefault(word, len(numbers)) for word in own)
        ends.append(len(words))
    rarity = np.log(len(ends) / np.bincount(words).clip(1)).astype(np.float32)
    matrix = sparse.csr_array((rarity[words], words, ends), shape=(len(ends) - 1, len(numbers)))
    matrix = sparse.diags_array(1 / np.sqrt(matrix.power(2).sum(1)).clip(1e-9)) @ matrix
    return matrix[: len(outputs)], matrix[len(outputs) :]
