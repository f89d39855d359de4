"""Give each source token a fertility, from the built-in aligner or from the user's links."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from ablatory.errors import InputError
from ablatory.files import Json, user_path
from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.recipes.seq2seq.steps.job import (
    Job,
    Request,
    Seq2SeqStep,
    content,
    counted,
    in_shards,
    training_pairs,
)
from ablatory.text.encoded import EncodedSplit, fault, packed, write_fertilities
from ablatory.text.fertility import Links, digest_links, fertilities, pick_pieces, read_links
from ablatory.text.parallel import Pair
from ablatory.text.pretokenized import Pieces
from ablatory.text.symbols import Tokens
from ablatory.text.tokenizer import Tokenizer
from ablatory.text.vocabulary import load_vocabulary

if TYPE_CHECKING:
    from ablatory.text.aligner import Aligner


SHARD = SAMPLE = 50_000  # pairs
LARGE = 150_000
"""From a corpus with more pairs, the aligner learns on an evenly spaced sample."""
MOST_CELLS = 30_000_000
"""Pairs of a source and a target token in that sample. They decide the memory."""


class Align(Seq2SeqStep):
    name, activity = "align", "aligning"
    sources = ("text", "recipes/seq2seq/steps/align.py")
    libraries = ("numpy",)

    @staticmethod
    def inputs_for(config: RunConfig) -> dict[str, str] | None:
        return training_pairs(config) if "alignments" in config.decoder.needs else None

    @staticmethod
    def settings_for(request: Request) -> Json:
        text = request.training_text
        if (file := request.config.data.alignments) is None:
            return {"cells": MOST_CELLS} if text.content.pairs > LARGE else {}
        return {
            "train": content(text, "source", "target"),
            "links": digest_links(user_path(file), text),
        }

    @staticmethod
    def make(job: Job) -> Json:
        from ablatory.text.aligner import Aligner  # SciPy is slow to import

        train = EncodedSplit(job.inputs[job.pairs], "train")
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
