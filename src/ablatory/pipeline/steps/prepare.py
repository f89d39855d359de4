"""Learn the tokenizer, and encode the training and validation pairs."""

from ablatory.config.schema import RunConfig
from ablatory.corpora import learning
from ablatory.corpora.encoding import encode_training, encode_validation
from ablatory.corpora.parallel import Split
from ablatory.corpora.tokenizer import Tokenizer
from ablatory.corpora.vocabulary import Vocabulary, load_vocabulary, save_vocabulary
from ablatory.errors import InputError
from ablatory.files import Json
from ablatory.pipeline.steps.job import Job, Request, content
from ablatory.pipeline.steps.shards import counted

VERSION = 1
CODE: tuple[str, ...] = ("corpora",)
LIBRARIES: tuple[str, ...] = ("sentencepiece",)
USES_TORCH = False


def inputs(config: RunConfig) -> dict[str, str]:
    return {}


def settings(request: Request) -> Json:
    parent, chosen = request.parent, request.config.tokenizer
    return {
        "train": content(request.corpus.train, "source", "target"),
        "valid": content(request.corpus.valid, "source", "target"),
        "tokenizer": parent["tokenizer"] if parent else learning.identity(chosen),
        "max_length": request.config.data.max_length,
        **({"cuts_sources": True} if request.config.data.cuts_sources else {}),
    }


def make(job: Job) -> Json:
    train, valid, folder = job.split("train"), job.split("valid"), job.work.output
    limit = job.config.data.max_length
    tokenizer = _vocabulary(job, train)
    save_vocabulary(tokenizer, folder)

    pairs = counted(job, train, train.content.pairs)
    summary = encode_training(folder, pairs, tokenizer, job.config.data)
    if not summary["pairs"]:
        raise InputError(f"no pair in {train.name} is within data.max_length={limit} tokens")
    encode_validation(folder, valid, tokenizer, limit)
    return summary | {"vocabulary": len(tokenizer), "origin": train.origin}


def _vocabulary(job: Job, train: Split) -> Vocabulary:
    if "parent" in job.inputs:
        return load_vocabulary(job.inputs["parent"])
    if learning.identity(job.config.tokenizer) != job.settings["tokenizer"]:
        raise InputError("the tokenizer's file changed while the run was waiting; ask for it again")
    vocabulary = learning.learn_vocabulary(job.config, train)
    if isinstance(vocabulary, Tokenizer):
        vocabulary.threads = job.context["threads"]
    return vocabulary
