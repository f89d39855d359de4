"""What a step is given: when it is planned, and when it is made."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ablatory.config.schema import RunConfig
from ablatory.corpora.corpus import Corpus, corpus_of, for_training, open_files
from ablatory.corpora.parallel import Split
from ablatory.errors import InputError
from ablatory.files import Json, read_json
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
    gpu: int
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
        from ablatory.training.hardware import choose_device, tune_process

        tune_process(self.context["threads"])
        return choose_device(self.config.trainer.accelerator, self.place.gpu)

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
