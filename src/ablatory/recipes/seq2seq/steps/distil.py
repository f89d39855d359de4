"""Replace the training targets by a teacher's. Validation and test references stay as they are."""

import json
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from ablatory.engine.step import Resources
from ablatory.errors import InputError, RunError
from ablatory.files import Json
from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.recipes.seq2seq.steps.job import (
    FOR_PRETRAINED,
    REPORT_EVERY,
    WITH_TORCH,
    Job,
    Request,
    Seq2SeqStep,
    content,
    counted,
    in_shards,
    resources_of,
)
from ablatory.recipes.seq2seq.teacher import hub_identity
from ablatory.text.encoded import encode_training
from ablatory.text.parallel import Pair
from ablatory.text.pretokenized import Pieces
from ablatory.text.reading.text import tidied
from ablatory.text.vocabulary import is_from_hub, load_vocabulary

if TYPE_CHECKING:
    from ablatory.recipes.seq2seq.hub_teacher import HubTeacher


SHARD = 10_000  # pairs
MAX_RATIO = 2
"""Output tokens for each source token, unless the corpus allows more."""
TEXT_FILES = ("train.source.txt", "train.target.txt")

Translate = Callable[[Sequence[str]], list[str]]


class Distil(Seq2SeqStep):
    name, activity = "distil", "distilling"
    preloads = WITH_TORCH
    sources = (
        "text",
        "nn",
        "models",
        "search",
        "recipes/seq2seq/translator.py",
        "recipes/seq2seq/hub_teacher.py",
        "recipes/seq2seq/steps/distil.py",
    )
    libraries = ("torch",)

    @staticmethod
    def inputs_for(config: RunConfig) -> dict[str, str] | None:
        if not config.teacher.distils:
            return None
        return {"prepare": "prepare", **({"teacher": "teacher"} if config.teacher.is_model else {})}

    @staticmethod
    def settings_for(request: Request) -> Json:
        teacher, ratio = request.config.teacher, request.config.data.max_ratio
        if teacher.kind == "files":
            return {"train": content(request.training_text, "source", "target")}
        return {
            "train": content(request.training_text, "source"),
            "beam_size": teacher.beam_size,
            **teacher.model_dump(include={"engine"}, exclude_defaults=True),
            **({"max_ratio": ratio} if teacher.is_model and ratio > MAX_RATIO else {}),
            **({"prefix": teacher.prefix} if teacher.kind == "huggingface" else {}),
            **request.teacher,
        }

    @classmethod
    def resources_for(cls, config: RunConfig) -> Resources | None:
        return None if config.teacher.kind == "files" else resources_of(config.trainer)

    def chosen_libraries(self) -> Sequence[str]:
        teacher = self.config.teacher
        if teacher.engine != "torch":
            return ["ctranslate2"]
        stored = self.outside.get("teacher")
        is_pretrained = stored is not None and is_from_hub(stored)
        return FOR_PRETRAINED if teacher.kind == "huggingface" or is_pretrained else ()

    @staticmethod
    def make(job: Job) -> Json:
        folder, split, kind = job.work.output, job.training_text(), job.config.teacher.kind
        pairs: Iterable[Pair] = counted(job, split, split.content.pairs)
        hub = _hub_teacher(job) if kind == "huggingface" else None
        cut: Counter[str] = Counter()
        if hub:
            pairs = translated(job, _read_whole(job, pairs, hub, cut), partial(hub, team=job.team))
        elif kind != "files":
            pairs = translated(job, pairs, translator_of(job, "teacher"))
        if not job.leads:
            deque(pairs, maxlen=0)  # its share of the decoding
            return {}
        if kind != "files":
            pairs = _written(folder, pairs)
        summary = encode_training(
            folder, pairs, load_vocabulary(job.inputs["prepare"]), job.config.data
        )
        if cut["dropped"]:
            summary["dropped"]["too_long_for_the_teacher"] = cut["dropped"]
        if not summary["pairs"]:
            why = (f"{count:,} {x.replace('_', ' ')}" for x, count in summary["dropped"].items())
            raise RunError(f"the teacher left no usable pair ({', '.join(why)}); is it trained?")
        return summary | (
            {"cut_by_teacher": cut["kept"], "generation": hub.generation} if hub else {}
        )


def _read_whole(
    job: Job, pairs: Iterable[Pair], teacher: "HubTeacher", cut: Counter[str]
) -> Iterator[Pair]:
    """Count the sources that the teacher would cut. Only a summary can do without their ends."""
    remaining, keeps = iter(pairs), job.config.data.cuts_sources
    while chunk := list(islice(remaining, REPORT_EVERY)):
        for pair, is_cut in zip(chunk, teacher.cuts([x for x, _ in chunk]), strict=True):
            cut["kept" if keeps else "dropped"] += is_cut
            if keeps or not is_cut:
                yield pair


def translated(job: Job, pairs: Iterable[Pair], translate: Translate) -> Iterator[Pair]:
    def shard(sources: list[str]) -> bytes:
        return json.dumps(list(zip(sources, translate(sources), strict=True))).encode()

    for made in in_shards(job, (source for source, _ in pairs), SHARD, shard):
        yield from json.loads(made)


def _written(folder: Path, pairs: Iterable[Pair]) -> Iterator[Pair]:
    """Write the pairs to the folder, and yield them as they will read back."""
    with (
        (folder / TEXT_FILES[0]).open("w", encoding="utf-8") as sources,
        (folder / TEXT_FILES[1]).open("w", encoding="utf-8") as targets,
    ):
        for source, target in pairs:
            print(source, file=sources)
            print(target, file=targets)
            yield source, tidied(target).replace("\n", " ")


def _hub_teacher(job: Job) -> "HubTeacher":
    from ablatory.recipes.seq2seq.hub_teacher import HubTeacher

    name = str(job.config.teacher.name)
    if "commit" not in job.settings and hub_identity(name)["model"] != job.settings["model"]:
        raise InputError(f"{name} changed while the run was waiting; ask for it again")
    return HubTeacher(name, job.settings, job.config.data.max_length, job.device)


def translator_of(job: Job, role: str) -> Translate:
    """Return the translator of the input in that role, with the step's `beam_size`."""
    from ablatory.recipes.seq2seq.translator import Translator
    from ablatory.search import Beam, CTranslate2, Greedy, Search

    beam = job.settings["beam_size"]
    lengths = {"max_ratio": job.settings.get("max_ratio", MAX_RATIO), "max_extra": 10}
    search: Search = Greedy(**lengths) if beam == 1 else Beam(beam, 1.0, **lengths)
    if engine := job.settings.get("engine"):
        search = CTranslate2(beam, 1.0, "int8" if engine.endswith("int8") else "float32", **lengths)
    limit, tag = job.config.data.max_length, job.settings.get("tag")
    translator = Translator(job.inputs[role], search, limit, job.device, tag=tag)
    if isinstance(translator.tokenizer, Pieces):
        translator.tokenizer.joins = job.config.tokenizer.kind != "pretokenized"
    return partial(translator, team=job.team)
