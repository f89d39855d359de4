"""Learn the tokenizer, and encode the training and validation pairs."""

import math
from itertools import chain, islice

from ablatory.config.schema import RunConfig
from ablatory.corpora.encoding import encode_training, encode_validation
from ablatory.corpora.overlap import remember_sources
from ablatory.corpora.tokenizer import Tokenizer
from ablatory.errors import InputError
from ablatory.files import Json
from ablatory.pipeline.steps.job import Job, Request, content

VERSION = 1
CODE: tuple[str, ...] = ("corpora",)
USES_TORCH = False

TOKENIZER_SAMPLE = 250_000  # pairs


def inputs(config: RunConfig) -> dict[str, str]:
    return {}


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

    summary = encode_training(folder, train, tokenizer, limit)
    if not summary["pairs"]:
        raise InputError(f"no pair in {train.name} is within data.max_length={limit} tokens")
    encode_validation(folder, valid, tokenizer, limit)
    remember_sources(folder, (source for source, _ in train))
    return summary | {"vocabulary": len(tokenizer)}
