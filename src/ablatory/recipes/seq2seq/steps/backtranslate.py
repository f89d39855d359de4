"""Back-translation (Sennrich et al. 2016): a reverse model writes sources for monolingual text."""

import tempfile
from collections import Counter, deque
from itertools import chain
from pathlib import Path

from ablatory.errors import RunError
from ablatory.files import Json
from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.recipes.seq2seq.steps.distil import TEXT_FILES, Distil, translated, translator_of
from ablatory.recipes.seq2seq.steps.job import (
    WITH_TORCH,
    Job,
    Request,
    Seq2SeqStep,
    counted,
    translates_back,
)
from ablatory.text.encoded import EncodedSplit, encode_training, encoded_chunks, write_encoded
from ablatory.text.lines import read_lines
from ablatory.text.overlap import MARKS_FILE
from ablatory.text.tags import tagged
from ablatory.text.vocabulary import load_vocabulary

SOURCE_FILE = "recipes/seq2seq/steps/backtranslate.py"


class Backtranslate(Seq2SeqStep):
    """Writes the pairs as text, so that another weight, tag or tokenizer translates nothing."""

    name, activity = "backtranslate", "translating back"
    preloads = WITH_TORCH
    sources = (*Distil.sources, SOURCE_FILE)
    libraries = ("torch",)

    @staticmethod
    def inputs_for(config: RunConfig) -> dict[str, str] | None:
        return {"reverse": "reverse"} if translates_back(config) else None

    @staticmethod
    def settings_for(request: Request) -> Json:
        data = request.config.data
        search = {"beam_size": data.backtranslation.beam_size, "max_length": data.max_length}
        return request.reverse | search

    @staticmethod
    def make(job: Job) -> Json:
        text = job.monolingual()
        lines = counted(job, text, text.content.pairs)
        pairs = translated(job, lines, translator_of(job, "reverse"))
        if not job.leads:
            deque(pairs, maxlen=0)  # its share of the decoding
            return {}
        sources, targets = (job.work.output / name for name in TEXT_FILES)
        with (
            sources.open("w", encoding="utf-8") as first,
            targets.open("w", encoding="utf-8") as second,
        ):
            for target, source in pairs:
                print(" ".join(source.split()), file=first)
                print(target, file=second)
        return {"lines": text.content.pairs}


class Join(Seq2SeqStep):
    """Encodes the synthetic pairs, and puts them after the real ones."""

    name, activity = "join", "joining"
    sources = ("text", SOURCE_FILE)

    @staticmethod
    def inputs_for(config: RunConfig) -> dict[str, str] | None:
        return {x: x for x in ("prepare", "backtranslate")} if translates_back(config) else None

    @staticmethod
    def settings_for(request: Request) -> Json:
        chosen = request.config.data.backtranslation
        lightest = min(part.weight for part in request.corpus.parts)
        tag = chosen.tag or request.config.data.tag_of("valid")
        return {"weight": chosen.weight / lightest, "tag": tag}

    @staticmethod
    def make(job: Job) -> Json:
        prepared, folder, weight = job.inputs["prepare"], job.work.output, job.settings["weight"]
        sides = (read_lines(job.inputs["backtranslate"] / name) for name in TEXT_FILES)
        pairs = ((tagged(x, job.settings["tag"]), y) for x, y in zip(*sides, strict=True))
        with tempfile.TemporaryDirectory(dir=folder) as name:
            own = encode_training(Path(name), pairs, load_vocabulary(prepared), job.config.data)
            if not own["pairs"]:
                raise RunError(f"the reverse model left no usable pair: {own['dropped']}")
            real = encoded_chunks(EncodedSplit(prepared, "train"), max(1, 1 / weight))
            synthetic = encoded_chunks(EncodedSplit(Path(name), "train"), max(1, weight))
            write_encoded(folder, "train", chain(real, synthetic))
            Path(name, MARKS_FILE).rename(folder / MARKS_FILE)
        dropped = Counter[str](job.record("prepare")["summary"]["dropped"])
        dropped.update(own["dropped"])
        count = len(EncodedSplit(folder, "train").source)
        return {"pairs": count, "synthetic_pairs": own["pairs"], "dropped": dict(dropped)}
