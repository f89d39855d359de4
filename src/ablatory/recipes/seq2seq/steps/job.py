"""What a step is given: when it is planned, and when it is made."""

import hashlib
import time
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ablatory.config.components import Component
from ablatory.engine.result import Result
from ablatory.engine.step import Context, Place, Resources, Step
from ablatory.engine.store import RECORD_FILE, Circumstances, StepRecord, Work
from ablatory.errors import InputError, SetupError
from ablatory.files import Json, read_json, replacing, write_json
from ablatory.hyperparameters import Trainer
from ablatory.machine.gpus import show_only
from ablatory.measurement import Progress
from ablatory.metrics import Conventions
from ablatory.notices import say
from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.text.corpus import Corpus, corpus_of, for_training, monolingual, open_files
from ablatory.text.mixing import subset
from ablatory.text.parallel import Split

if TYPE_CHECKING:
    import torch

    from ablatory.process_group import ProcessGroup

WITH_TORCH = (
    "ablatory.training.fit",
    "ablatory.recipes.seq2seq.translator",
    "torch._dynamo",
    "sacrebleu",
)
Item = TypeVar("Item")

REPORT_EVERY = 1000  # pairs
SECONDS_BETWEEN_REPORTS = 0.5
FOR_PRETRAINED = ("transformers", "peft")


@dataclass(frozen=True)
class Request:
    config: RunConfig
    corpus: Corpus
    conventions: Conventions
    parent: Json | None
    """Digests of the weights and the tokenizer that training starts from."""
    teacher: Json
    """What names the teacher, as far as the id of an input does not."""
    training_text: Split
    reverse: Json = field(default_factory=dict)
    """What names the text to translate back and its translator, beside the id of an input."""
    drafter: Json = field(default_factory=dict)
    """What names the drafter and its search, beside the id of an input."""
    revision_of: Callable[[str], str] = str
    """Gives the revision of a model that a metric asks."""

    def judges(self, *metrics: Component | None) -> Json:
        """Name the weights of those metrics that have a model, for a step's id."""
        asking = (x for x in metrics if x and x.target == "ablatory.metrics.BertScore")
        found = [self.revision_of(x.arguments()["model"]) for x in asking]
        return {"judges": found} if found else {}


@dataclass(frozen=True)
class Job:
    """A step's context, with the run's own config, its corpus, and the other ranks."""

    config: RunConfig
    settings: Json
    inputs: dict[str, Path]
    work: Work
    place: Place
    context: Circumstances
    report: Callable[[Progress], None]

    @property
    def leads(self) -> bool:
        """Whether this rank is the one that writes."""
        return self.place.rank == 0

    @cached_property
    def device(self) -> "torch.device":
        from ablatory.training.hardware import choose_device, name_of, tune_worker

        tune_worker(self.context["threads"])
        gpu = self.place.rank % self.config.trainer.devices
        device = choose_device(self.place.accelerator, gpu, self._fall_back)
        self.context["hardware"] = name_of(device)
        return device

    def _fall_back(self, problem: str) -> None:
        if self.place.ranks > 1:  # the others would wait for it on their GPUs
            raise SetupError(problem)
        self.context["warning"] = f"A job computed on the CPU, since {problem}."
        show_only([])  # Lightning would initialise CUDA, whatever its accelerator

    @cached_property
    def team(self) -> "ProcessGroup":
        from ablatory.process_group import ProcessGroup

        return ProcessGroup.meet(self.place.meeting, self.place.rank, self.place.ranks, self.device)

    @cached_property
    def corpus(self) -> Corpus:
        return corpus_of(self.config)

    def split(self, name: str) -> Split:
        return self._as_planned(getattr(self.corpus, name), name)

    def training_text(self) -> Split:
        return self._as_planned(training_text(self.config, self.corpus), "train")

    def monolingual(self) -> Split:
        return self._as_planned(monolingual(self.config.data, self.corpus), "text")

    @property
    def pairs(self) -> str:
        """The input that holds the encoded training pairs."""
        return list(training_pairs(self.config))[-1]

    def _as_planned(self, split: Split, name: str) -> Split:
        """Return the split, which must still be the text that the step's id names."""
        if any(getattr(split.content, side) != was for side, was in self.settings[name].items()):
            raise InputError(f"{split.name} changed while the run was waiting; ask for it again")
        return split

    def record(self, kind: str) -> StepRecord:
        record: StepRecord = read_json(self.inputs[kind] / RECORD_FILE)
        return record


class Seq2SeqStep(Step):
    """A step that imports torch only when it is made."""

    config: RunConfig
    other_libraries = (
        "torch",
        "pytorch-lightning",
        "sentencepiece",
        "sacrebleu",
        "numpy",
        *FOR_PRETRAINED,
        "ctranslate2",
    )

    @staticmethod
    @abstractmethod
    def inputs_for(config: RunConfig) -> dict[str, str] | None:
        """Say which of the run's steps plays each role in this one; None if it has no such step."""

    @staticmethod
    @abstractmethod
    def settings_for(request: Request) -> Json:
        """Return all that decides the output, apart from the inputs."""

    @staticmethod
    @abstractmethod
    def make(job: Job) -> Json | Result: ...

    @classmethod
    def resources_for(cls, config: RunConfig) -> Resources | None:
        return resources_of(config.trainer) if cls.preloads else None

    def chosen_libraries(self) -> Sequence[str]:
        return FOR_PRETRAINED if self.config.pretrained or "judges" in self.settings else ()

    def run(self, context: Context) -> Json | Result:
        config = RunConfig.from_written(context.config.written())
        given = context.settings, context.inputs, context.work, context.place, context.circumstances
        return self.make(Job(config, *given, context.report))

    def describe(self, progress: Progress) -> str:
        return f"{self.activity}, pair {progress['update']:,}/{progress['total']:,}"


def resources_of(trainer: Trainer) -> Resources:
    refusal = "trainer.precision=16-mixed needs a GPU; on a CPU use bf16-mixed"
    without_gpu = refusal if trainer.precision == "16-mixed" else None
    return Resources(
        trainer.accelerator, trainer.devices, trainer.num_nodes, "trainer", without_gpu
    )


def content(split: Split, *sides: str) -> Json:
    return {side: getattr(split.content, side) for side in sides}


def training_text(config: RunConfig, corpus: Corpus) -> Split:
    """Return a ready distilled set if there is one, or else the corpus's training split."""
    if config.teacher.train is None:
        return corpus.train
    ready = for_training(open_files(config.teacher.train, config.data), config.data)
    return subset(corpus.without_leaks(ready), config.data.fraction)


def training_pairs(config: RunConfig) -> dict[str, str]:
    """Name the inputs that hold the encoded pairs."""
    later = ["distil"] if config.teacher.distils else ["join"] * translates_back(config)
    return {name: name for name in ["prepare", *later]}


def translates_back(config: RunConfig) -> bool:
    """A distilled student leaves the monolingual text to its teacher."""
    return bool(config.data.backtranslation.text) and not config.teacher.distils


def final_weights(config: RunConfig) -> str:
    return "finetune" if config.decoder.finetune else "train"


def counted(job: Job, pairs: Iterable[Item], total: int) -> Iterator[Item]:
    """Yield the pairs, and report the step's progress as they are taken."""
    reported, then = 0, time.monotonic()
    for done, pair in enumerate(pairs):
        if (
            done % REPORT_EVERY == 0
            and (passed := time.monotonic() - then) > SECONDS_BETWEEN_REPORTS
        ):
            job.report({"update": done, "total": total, "pace": passed / max(1, done - reported)})
            reported, then = done, then + passed
        yield pair


def in_shards(
    job: Job, items: Iterable[Item], size: int, make: Callable[[list[Item]], bytes]
) -> Iterator[bytes]:
    """What `make` gives for each `size` items in turn. Every rank makes the same shards."""
    remaining = iter(items)
    if job.leads:
        write_json(job.work.context, job.context)
    for number in count():
        if not (shard := list(islice(remaining, size))):
            return
        file = job.work.checkpoints / f"{number}-of-{size}.shard"
        made = job.team.by_leader(_load, file) if job.place.ranks > 1 else _load(file)
        if made is None:
            made = make(shard)
            if job.leads:
                with replacing(file) as scratch:
                    scratch.write_bytes(hashlib.sha256(made).digest() + made)
        yield made


def _load(file: Path) -> bytes | None:
    if not file.exists():
        return None
    stored = file.read_bytes()
    checksum, made = stored[:32], stored[32:]
    if hashlib.sha256(made).digest() == checksum:
        return made
    say(f"{file} is damaged, and is made again")
    return None
