"""From the `data` settings to the three splits."""

from dataclasses import dataclass
from pathlib import Path

from ablatory.config.schema import SPLITS, Data
from ablatory.corpora import demo, multi30k
from ablatory.corpora.parallel import Split
from ablatory.errors import InputError


@dataclass(frozen=True)
class Corpus:
    train: Split
    valid: Split
    test: Split


def open_corpus(data: Data) -> Corpus:
    return Corpus(*(_open_split(data, split) for split in SPLITS))


def _open_split(data: Data, split: str) -> Split:
    if own_files := getattr(data, split):
        return Split.from_files([Path(name).expanduser() for name in own_files])
    if data.name == "multi30k":
        return Split.from_files(multi30k.files(split, data.source, data.target, data.tokenized))
    if data.name == "demo" and data.pairs:
        pairs = demo.generate(data.pairs)[split]
        return Split(f"the generated {split} split", lambda: iter(pairs))
    raise InputError(
        f"data.{split} is not set; give data.{split}=[source_file,target_file], "
        "or one file with a tab between the sides"
    )
