"""Starting from another run's weights."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ablatory.config.overrides import Override
from ablatory.config.tree import flatten
from ablatory.engine.store import WEIGHTS_FILE, Store
from ablatory.errors import InputError
from ablatory.files import Json, file_sha256
from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.recipes.seq2seq.stored import TrainedRun, find_trained
from ablatory.text.overlap import MARKS_FILE, count_seen
from ablatory.text.parallel import Split
from ablatory.text.tokenizer import TOKENIZER_FILE

TRAINING_ONLY = re.compile("^glancing|_weight$|^objective$")


@dataclass(frozen=True)
class Parent:
    run: TrainedRun
    trained: Path

    @property
    def digests(self) -> Json:
        files = {"weights": WEIGHTS_FILE, "tokenizer": TOKENIZER_FILE}
        return {name: file_sha256(self.trained / file)[:16] for name, file in files.items()}

    def adopt(self, config: RunConfig) -> RunConfig:
        """Weights mean nothing under another vocabulary, so the tokenizer comes with them."""
        return config.model_copy(update={"tokenizer": self.run.config.tokenizer})


def find_parent(config: RunConfig, overrides: Sequence[Override], store: Store) -> Parent | None:
    if config.trainer.init_from is None:
        return None
    run = find_trained(config.trainer.init_from, store)
    parent = Parent(run, run.trained())
    ours, theirs = (flatten(_what_weights_need(each)) for each in (config, run.config))
    if lacking := set(config.data.tags) - set(run.config.data.tags):
        raise InputError(f"trainer.init_from: run {run.id} has no token for the tag {min(lacking)}")
    typed = [override.key for override in overrides]
    for key in theirs | ours:  # a setting at its default may be missing from either
        value = theirs.get(key)
        adopted = key.startswith("tokenizer.") and key not in typed
        adopted = adopted and not (key == "tokenizer.kind" and "tokenizer" in typed)
        if ours.get(key) != value and not adopted:
            raise InputError(
                f"trainer.init_from: run {run.id} has {key}={value}, but this run has "
                f"{ours.get(key)}; give both the same architecture and tokenizer"
            )
    return parent


def _what_weights_need(config: RunConfig) -> Json:
    needed = {**config.architecture(), "tokenizer": config.tokenizer.identity()}
    needed["model"].pop("dropout", None)
    del needed["decoder"]["validate_with"]
    needed["decoder"] = {k: v for k, v in needed["decoder"].items() if not TRAINING_ONLY.search(k)}
    return needed


def seen_by(run: TrainedRun, held_out: Split) -> int:
    """Count the split's sources that a run trained on, or any run that it came from."""
    steps = [*run.steps.values(), *run.outside_steps]
    folders = dict.fromkeys(folder for step in steps for folder in _upstream(run.store, step))
    return count_seen([x for x in folders if (x / MARKS_FILE).is_file()], held_out.sides()[0])


def _upstream(store: Store, step: str) -> Iterator[Path]:
    found = [step]
    for each in found:
        if made := store.record(each):
            found += [x for x in made["inputs"] if x not in found]
    return map(store.folder, found)
