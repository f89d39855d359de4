"""What a step is given: when it is planned, and when it is made."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ablatory.config.schema import RunConfig
from ablatory.corpora.corpus import Corpus, open_corpus
from ablatory.corpora.parallel import Split
from ablatory.errors import InputError
from ablatory.files import Json, read_json
from ablatory.metrics import Conventions
from ablatory.pipeline.store import RECORD_FILE, Work


@dataclass(frozen=True)
class Request:
    config: RunConfig
    corpus: Corpus
    conventions: Conventions
    parent: Json | None
    """Digests of the weights and the tokenizer that training starts from."""


@dataclass(frozen=True)
class Job:
    config: RunConfig
    settings: Json
    inputs: dict[str, Path]
    work: Work
    slot: int
    context: Json
    """What is recorded but outside the id. A step may add to it; a resumed one finds it again."""

    @cached_property
    def corpus(self) -> Corpus:
        return open_corpus(self.config.data)

    def split(self, name: str) -> Split:
        """A split of the corpus, which must still be the text that the step's id names."""
        split: Split = getattr(self.corpus, name)
        if any(getattr(split.content, side) != was for side, was in self.settings[name].items()):
            raise InputError(f"{split.name} changed while the run was waiting; ask for it again")
        return split

    def record(self, kind: str) -> Json:
        record: Json = read_json(self.inputs[kind] / RECORD_FILE)
        return record


def content(split: Split, *sides: str) -> Json:
    return {side: getattr(split.content, side) for side in sides}
