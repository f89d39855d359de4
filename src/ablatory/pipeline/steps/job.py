"""What a step is given: when it is planned, and when it is made."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ablatory.config.schema import RunConfig
from ablatory.corpora.corpus import Corpus, corpus_of, for_training, open_files
from ablatory.corpora.parallel import Split
from ablatory.errors import InputError, SetupError
from ablatory.files import Json, read_json
from ablatory.machine.gpus import show_only
from ablatory.metrics import Conventions
from ablatory.pipeline.store import RECORD_FILE, Work

if TYPE_CHECKING:
    import torch

    from ablatory.team import Team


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


@dataclass(frozen=True)
class Place:
    """Where a process stands among those that make its step."""

    rank: int
    ranks: int
    accelerator: str
    """`cpu` or `gpu` if the launcher has settled that, or else `auto`."""
    meeting: Path


@dataclass(frozen=True)
class Job:
    config: RunConfig
    settings: Json
    inputs: dict[str, Path]
    work: Work
    place: Place
    context: Json
    """What is recorded but outside the id. A step may add to it; a resumed one finds it again."""

    @property
    def leads(self) -> bool:
        """Whether this rank is the one that writes."""
        return self.place.rank == 0

    @cached_property
    def device(self) -> "torch.device":
        from ablatory.training.hardware import choose_device, name_of, tune_process

        tune_process(self.context["threads"])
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
    def team(self) -> "Team":
        from ablatory.team import Team

        return Team.meet(self.place.meeting, self.place.rank, self.place.ranks, self.device)

    @cached_property
    def corpus(self) -> Corpus:
        return corpus_of(self.config)

    def split(self, name: str) -> Split:
        return self._as_planned(getattr(self.corpus, name), name)

    def training_text(self) -> Split:
        return self._as_planned(training_text(self.config, self.corpus), "train")

    def _as_planned(self, split: Split, name: str) -> Split:
        """The split, which must still be the text that the step's id names."""
        if any(getattr(split.content, side) != was for side, was in self.settings[name].items()):
            raise InputError(f"{split.name} changed while the run was waiting; ask for it again")
        return split

    def record(self, kind: str) -> Json:
        record: Json = read_json(self.inputs[kind] / RECORD_FILE)
        return record


def content(split: Split, *sides: str) -> Json:
    return {side: getattr(split.content, side) for side in sides}


def training_text(config: RunConfig, corpus: Corpus) -> Split:
    """A ready distilled set if there is one, or else the corpus's training split."""
    if config.teacher.train is None:
        return corpus.train
    ready = for_training(open_files(config.teacher.train, config.data), config.data)
    return corpus.without_leaks(ready)


def training_pairs(config: RunConfig) -> dict[str, str]:
    """The inputs that hold the encoded pairs."""
    return {"prepare": "prepare", **({"distil": "distil"} if config.teacher.distils else {})}


def final_weights(config: RunConfig) -> str:
    return "finetune" if config.decoder.finetune else "train"
