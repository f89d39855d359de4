"""Give each source token a fertility, from the built-in aligner or from the user's links."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from ablatory.config.schema import RunConfig
from ablatory.corpora.encoded import EncodedSplit, packed, write_fertilities
from ablatory.corpora.encoding import fault
from ablatory.corpora.fertility import Links, digest_links, fertilities, pick_pieces, read_links
from ablatory.corpora.parallel import Pair
from ablatory.corpora.pretokenized import Pieces
from ablatory.corpora.symbols import Tokens
from ablatory.corpora.tokenizer import Tokenizer
from ablatory.corpora.vocabulary import load_vocabulary
from ablatory.errors import InputError
from ablatory.files import Json, user_path
from ablatory.pipeline.steps.job import Job, Request, content, training_pairs
from ablatory.pipeline.steps.shards import counted, in_shards

if TYPE_CHECKING:
    from ablatory.corpora.aligner import Aligner

VERSION = 1
CODE: tuple[str, ...] = ("corpora",)
LIBRARIES: tuple[str, ...] = ("numpy",)
USES_TORCH = False

SHARD = SAMPLE = 50_000  # pairs
LARGE = 150_000
"""From a corpus with more pairs, the aligner learns on an evenly spaced sample."""
MOST_CELLS = 30_000_000
"""Pairs of a source and a target token in that sample. They decide the memory."""


def inputs(config: RunConfig) -> dict[str, str] | None:
    return training_pairs(config) if "alignments" in config.decoder.needs else None


def settings(request: Request) -> Json:
    text = request.training_text
    if (file := request.config.data.alignments) is None:
        return {"cells": MOST_CELLS} if text.content.pairs > LARGE else {}
    return {
        "train": content(text, "source", "target"),
        "links": digest_links(user_path(file), text),
    }


def make(job: Job) -> Json:
    from ablatory.corpora.aligner import Aligner  # SciPy is slow to import

    train = EncodedSplit(job.inputs.get("distil", job.inputs["prepare"]), "train")
    valid = EncodedSplit(job.inputs["prepare"], "valid")
    pairs, own_links = len(train.source), job.config.data.alignments
    aligner = Aligner(*_words(train, range(0, pairs, _stride(job, train))))
    if own_links:
        shards = _from_links(job, own_links)
    else:
        rows = counted(job, range(pairs), pairs)
        shards = in_shards(job, rows, SHARD, partial(_aligned, aligner, train))
    write_fertilities(job.work.output, "train", shards)
    write_fertilities(
        job.work.output, "valid", [_aligned(aligner, valid, range(len(valid.source)))]
    )
    return {"tension": aligner.tension}


def _stride(job: Job, train: EncodedSplit) -> int:
    """The aligner learns from one pair in so many."""
    if job.config.data.alignments:  # it is needed for the validation pairs alone
        return math.ceil(len(train.source) / SAMPLE)
    cells = int(train.source.lengths @ train.target.lengths)
    return math.ceil(cells / int(job.settings.get("cells", cells)))


def _aligned(aligner: "Aligner", split: EncodedSplit, rows: Sequence[int]) -> bytes:
    sources, targets = _words(split, rows)
    return packed(map(fertilities, aligner.align(sources, targets), map(len, sources)))


def _words(split: EncodedSplit, rows: Sequence[int]) -> tuple[list[Tokens], list[Tokens]]:
    sources, targets = split.take(rows)
    return [tokens[:-1] for tokens in sources], [tokens[:-1] for tokens in targets]


def _from_links(job: Job, file: str) -> Iterator[bytes]:
    text, tokenizer = job.training_text(), load_vocabulary(job.inputs["prepare"])
    assert isinstance(tokenizer, Tokenizer | Pieces)
    if digest_links(user_path(file), text) != job.settings["links"]:
        raise InputError(f"{file} changed while the run was waiting; ask for it again")

    def found(shard: Iterable[tuple[Pair, Links]]) -> Iterator[list[int]]:
        for pair, links in shard:
            [source] = tokenizer.encode(pair[:1])
            [target] = tokenizer.encode_targets(pair[1:], pair[:1])
            if not fault((source, target), job.config.data.max_length):
                words = tokenizer.word_numbers(source[:-1]), tokenizer.word_numbers(target[:-1])
                yield fertilities(pick_pieces(links, *words), len(source) - 1)

    linked = counted(job, read_links(user_path(file), text), text.content.pairs)
    return in_shards(job, linked, SHARD, lambda shard: packed(found(shard)))
