"""Replace the training targets by a teacher's. Validation and test references stay as they are."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from ablatory.config.schema import RunConfig
from ablatory.corpora.encoding import encode_training
from ablatory.corpora.parallel import Pair
from ablatory.corpora.pretokenized import Pieces
from ablatory.corpora.reading.text import tidied
from ablatory.corpora.vocabulary import load_vocabulary
from ablatory.errors import InputError, RunError
from ablatory.files import Json
from ablatory.pipeline.steps.job import Job, Request, content
from ablatory.pipeline.steps.shards import counted, in_shards
from ablatory.pipeline.teacher import hub_identity

VERSION = 1
CODE: tuple[str, ...] = (
    "corpora",
    "nn",
    "models",
    "search",
    "pipeline/translator.py",
    "pipeline/hub_teacher.py",
)
LIBRARIES: tuple[str, ...] = ("torch",)
USES_TORCH = True

SHARD = 10_000  # pairs
TEXT_FILES = ("train.source.txt", "train.target.txt")

Translate = Callable[[Sequence[str]], list[str]]


def inputs(config: RunConfig) -> dict[str, str] | None:
    if not config.teacher.distils:
        return None
    return {"prepare": "prepare", **({"teacher": "teacher"} if config.teacher.is_model else {})}


def settings(request: Request) -> Json:
    teacher = request.config.teacher
    if teacher.kind == "files":
        return {"train": content(request.training_text, "source", "target")}
    return {
        "train": content(request.training_text, "source"),
        "beam_size": teacher.beam_size,
        **({"prefix": teacher.prefix} if teacher.kind == "huggingface" else {}),
        **request.teacher,
    }


def make(job: Job) -> Json:
    folder, split = job.work.output, job.training_text()
    pairs: Iterable[Pair] = counted(job, split, split.content.pairs)
    if job.config.teacher.kind != "files":
        pairs = _translated(job, pairs, _teacher(job))
    if not job.leads:
        deque(pairs, maxlen=0)  # its share of the decoding
        return {}
    if job.config.teacher.kind != "files":
        pairs = _written(folder, pairs)
    summary = encode_training(
        folder, pairs, load_vocabulary(job.inputs["prepare"]), job.config.data
    )
    if not summary["pairs"]:
        raise RunError(f"the teacher left no usable pair: {summary['dropped']}")
    return summary


def _translated(job: Job, pairs: Iterable[Pair], translate: Translate) -> Iterator[Pair]:
    def shard(sources: list[str]) -> bytes:
        return json.dumps(list(zip(sources, translate(sources), strict=True))).encode()

    for made in in_shards(job, (source for source, _ in pairs), SHARD, shard):
        yield from json.loads(made)


def _written(folder: Path, pairs: Iterable[Pair]) -> Iterator[Pair]:
    """The pairs as they will read back from the files that this leaves."""
    with (
        (folder / TEXT_FILES[0]).open("w", encoding="utf-8") as sources,
        (folder / TEXT_FILES[1]).open("w", encoding="utf-8") as targets,
    ):
        for source, target in pairs:
            print(source, file=sources)
            print(target, file=targets)
            yield source, tidied(target).replace("\n", " ")


def _teacher(job: Job) -> Translate:
    from ablatory.pipeline.hub_teacher import HubTeacher
    from ablatory.pipeline.translator import Translator
    from ablatory.search import Beam, Greedy

    teacher, limit = job.config.teacher, job.config.data.max_length
    if teacher.kind == "huggingface":
        name, revision = str(teacher.name), job.settings.get("commit")
        if not revision and hub_identity(name)["model"] != job.settings["model"]:
            raise InputError(f"{name} changed while the run was waiting; ask for it again")
        hub = HubTeacher(name, teacher.prefix, teacher.beam_size, limit, job.device, revision)
        return partial(hub, team=job.team)
    lengths = {"max_ratio": 2, "max_extra": 10}
    search = (
        Greedy(**lengths) if teacher.beam_size == 1 else Beam(teacher.beam_size, 1.0, **lengths)
    )
    translator = Translator(job.inputs["teacher"], search, limit, job.device)
    if isinstance(translator.tokenizer, Pieces):
        translator.tokenizer.joins = job.config.tokenizer.kind != "pretokenized"
    return partial(translator, team=job.team)
