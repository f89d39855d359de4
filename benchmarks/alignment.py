"""The aligner's error rate on the English-French gold set, and its cost on Multi30k.

Needs `word-alignment` (Hansards text and Och and Ney's gold links) and `multi30k` in ABLATORY_DATA.
"""

import re
import time
import unicodedata
from collections import defaultdict
from itertools import chain, count

from ablatory.config.overrides import parse_override
from ablatory.engine.provenance import peak_megabytes
from ablatory.machine.cpu import processor
from ablatory.recipes.seq2seq.composer import Seq2SeqComposer
from ablatory.text.aligner import Aligner
from ablatory.text.corpus import open_corpus
from ablatory.text.download import data_home
from ablatory.text.lines import read_lines
from ablatory.text.settings import USUAL_VOCABULARY
from ablatory.text.tokenizer import Tokenizer

FOLDER = data_home() / "word-alignment"
NUMBERS: defaultdict[str, int] = defaultdict(count().__next__)


def words(line: str, tokenized: bool = True) -> list[int]:
    """With case and accents folded, since part of the text has no accents."""
    folded = "".join(
        x for x in unicodedata.normalize("NFD", line.lower()) if not unicodedata.combining(x)
    )
    found = folded.split() if tokenized else re.findall(r"\w+(?:-\w+)*|\S", folded)
    return [NUMBERS[word] for word in found]


def error_rate(null: float) -> float:
    gold_text = [line.split("|||") for line in read_lines(FOLDER / "enfr.src-tgt")]
    gold = [[words(pair[side]) for pair in gold_text] for side in (0, 1)]
    more = [
        [
            words(line, tokenized=kind == "tok")
            for kind in ("tok", "plain")
            for line in read_lines(FOLDER / f"hansards-{kind}.{language}")
        ]
        for language in ("en", "fr")
    ]
    found = Aligner(gold[0] + more[0], gold[1] + more[1], null).align(gold[0], gold[1])
    agreeing = total = 0
    for picks, line in zip(found, read_lines(FOLDER / "enfr.gold"), strict=True):
        ours = {f"{source + 1}-{target}" for target, source in enumerate(picks, 1) if source >= 0}
        sure, possible = {x for x in line.split() if "-" in x}, set(line.replace("p", "-").split())
        agreeing += len(ours & sure) + len(ours & possible)
        total += len(ours) + len(sure)
    return 100 * (1 - agreeing / total)


def cost() -> str:
    config = Seq2SeqComposer().compose(
        [parse_override(x) for x in ("data=multi30k", "data.tokenized=true")]
    )
    sides = open_corpus(config.data).train.sides()
    tokenizer = Tokenizer.train(chain(*sides), "bpe", USUAL_VOCABULARY)
    sources, targets = ([tokens[:-1] for tokens in tokenizer.encode(side)] for side in sides)
    started = time.perf_counter()
    Aligner(sources, targets).align(sources, targets)
    return f"{time.perf_counter() - started:.1f} s, and {peak_megabytes()} MB at the peak"


if __name__ == "__main__":
    print(f"Multi30k on {processor()}: {cost()}")
    for null_chance in (0.0, 0.08):
        print(f"AER with a null chance of {null_chance}: {error_rate(null_chance):.1f}%")
