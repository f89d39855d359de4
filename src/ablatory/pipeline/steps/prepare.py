"""Learn the tokenizer, and encode the training and validation pairs."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from ablatory.corpora.encoded import EncodedPair, write_encoded
from ablatory.corpora.overlap import remember_sources
from ablatory.corpora.parallel import Pair
from ablatory.corpora.tokenizer import Tokenizer, clip
from ablatory.errors import InputError
from ablatory.files import Json
from ablatory.pipeline.steps.job import Job, Request, content

VERSION = 1
INPUTS: tuple[str, ...] = ()
CODE: tuple[str, ...] = ("corpora",)
USES_TORCH = False

TOKENIZER_SAMPLE = 250_000  # pairs
CHUNK = 10_000


def settings(request: Request) -> Json:
    parent = request.parent
    return {
        "train": content(request.corpus.train, "source", "target"),
        "valid": content(request.corpus.valid, "source", "target"),
        "tokenizer": parent["tokenizer"] if parent else request.config.tokenizer.identity(),
        "max_length": request.config.data.max_length,
    }


def make(job: Job) -> Json:
    train, valid, folder = job.split("train"), job.split("valid"), job.work.output
    limit = job.config.data.max_length
    if "parent" in job.inputs:
        tokenizer = Tokenizer.load(job.inputs["parent"])
    else:
        sample = islice(train, 0, None, math.ceil(train.content.pairs / TOKENIZER_SAMPLE))
        chosen = job.config.tokenizer
        tokenizer = Tokenizer.train(chain.from_iterable(sample), chosen.kind, chosen.vocab_size)
    tokenizer.save(folder)

    dropped: Counter[str] = Counter()
    write_encoded(
        folder, "train", (_usable(each, limit, dropped) for each in _encode(train, tokenizer))
    )
    if dropped.total() == train.content.pairs:
        raise InputError(f"no pair in {train.name} is within data.max_length={limit} tokens")
    write_encoded(folder, "valid", (_clipped(each, limit) for each in _encode(valid, tokenizer)))
    remember_sources(folder, (source for source, _ in train))
    return {
        "pairs": train.content.pairs - dropped.total(),
        "dropped": dict(dropped),
        "vocabulary": len(tokenizer),
    }


def _encode(pairs: Iterable[Pair], tokenizer: Tokenizer) -> Iterator[list[EncodedPair]]:
    remaining = iter(pairs)
    while chunk := list(islice(remaining, CHUNK)):
        sources, targets = zip(*chunk, strict=True)
        yield list(zip(tokenizer.encode(sources), tokenizer.encode(targets), strict=True))


def _usable(chunk: list[EncodedPair], limit: int, dropped: Counter[str]) -> list[EncodedPair]:
    kept = []
    for pair in chunk:
        shorter, longer = sorted(len(side) - 1 for side in pair)
        if shorter == 0:
            dropped["empty"] += 1
        elif longer > limit:
            dropped["too_long"] += 1
        else:
            kept.append(pair)
    return kept


def _clipped(chunk: list[EncodedPair], limit: int) -> list[EncodedPair]:
    return [(clip(source, limit), clip(target, limit)) for source, target in chunk]
