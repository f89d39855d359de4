"""Learn the tokenizer, and encode the training and validation pairs."""

from ablatory.errors import InputError
from ablatory.files import Json
from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.recipes.seq2seq.steps.job import Job, Request, Seq2SeqStep, content, counted
from ablatory.text.encoded import encode_training, encode_validation
from ablatory.text.hub import find_revision
from ablatory.text.hub_vocabulary import KEY, HubVocabulary
from ablatory.text.parallel import Split
from ablatory.text.tags import tagged
from ablatory.text.tokenizer import Tokenizer
from ablatory.text.vocabulary import (
    Vocabulary,
    learn_vocabulary,
    load_vocabulary,
    save_vocabulary,
    tokenizer_identity,
)


class Prepare(Seq2SeqStep):
    name, activity = "prepare", "preparing"
    checks_input = True
    sources = ("text", "recipes/seq2seq/steps/prepare.py")
    libraries = ("sentencepiece",)

    @staticmethod
    def inputs_for(config: RunConfig) -> dict[str, str]:
        return {}

    @staticmethod
    def settings_for(request: Request) -> Json:
        parent, corpus, data = request.parent, request.corpus, request.config.data
        is_whole = corpus.whole is corpus.train
        return {
            "train": content(corpus.train, "source", "target"),
            **({} if is_whole else {"whole": content(corpus.whole, "source", "target")}),
            **({"tags": data.tags, "valid_tag": data.tag_of("valid")} if data.tags else {}),
            "valid": content(request.corpus.valid, "source", "target"),
            "tokenizer": parent["tokenizer"] if parent else _identity(request.config),
            "max_length": request.config.data.max_length,
            **({"cuts_sources": True} if request.config.data.cuts_sources else {}),
        }

    @staticmethod
    def make(job: Job) -> Json:
        train, valid, folder = job.split("train"), job.split("valid"), job.work.output
        limit = job.config.data.max_length
        tokenizer = _vocabulary(job, job.split("whole") if "whole" in job.settings else train)
        save_vocabulary(tokenizer, folder)

        pairs = counted(job, train, train.content.pairs)
        summary = encode_training(folder, pairs, tokenizer, job.config.data)
        if not summary["pairs"]:
            raise InputError(f"no pair in {train.name} is within data.max_length={limit} tokens")
        tag = job.settings.get("valid_tag")
        encode_validation(folder, ((tagged(x, tag), y) for x, y in valid), tokenizer, limit)
        return summary | {"vocabulary": len(tokenizer), "origin": train.origin}


def _identity(config: RunConfig) -> Json:
    if config.pretrained:
        return config.pretrained.untouched().identity()
    return tokenizer_identity(config.tokenizer)


def _vocabulary(job: Job, train: Split) -> Vocabulary:
    if "parent" in job.inputs:
        return load_vocabulary(job.inputs["parent"])
    if pretrained := job.config.pretrained:
        find_revision(pretrained.name, KEY, pretrained.revision)  # a folder may have changed
        return HubVocabulary.of(pretrained)
    if tokenizer_identity(job.config.tokenizer) != job.settings["tokenizer"]:
        raise InputError("the tokenizer's file changed while the run was waiting; ask for it again")
    vocabulary = learn_vocabulary(job.config, train)
    if isinstance(vocabulary, Tokenizer):
        vocabulary.threads = job.context["threads"]
    return vocabulary
