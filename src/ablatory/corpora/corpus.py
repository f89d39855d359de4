"""From the `data` settings to the three splits."""

from collections.abc import Sequence
from dataclasses import dataclass

from ablatory.config.schema import SPLITS, Data
from ablatory.corpora import demo, multi30k
from ablatory.corpora.parallel import Split
from ablatory.errors import InputError
from ablatory.files import Json, user_path


@dataclass(frozen=True)
class Corpus:
    train: Split
    valid: Split
    test: Split


def open_corpus(data: Data) -> Corpus:
    return Corpus(*(_open_split(data, split) for split in SPLITS))


def open_files(names: Sequence[str]) -> Split:
    return Split.from_files([user_path(name) for name in names])


def notices(data: Json) -> list[str]:
    """What a reader of scores on this corpus must know."""
    generated = [split for split in SPLITS if data["name"] == "demo" and not data[split]]
    if len(generated) == len(SPLITS):
        return ["The corpus (data=demo) is generated: its scores say nothing of real languages."]
    return [
        f"The {split} split is the demo's generated text; set data.{split}, or use data=files."
        for split in generated
    ]


def _open_split(data: Data, split: str) -> Split:
    if own_files := getattr(data, split):
        return open_files(own_files)
    if data.name == "multi30k":
        return Split.from_files(multi30k.files(split, data.source, data.target, data.tokenized))
    if data.name == "demo" and data.pairs:
        pairs = demo.generate(data.pairs)[split]
        return Split(f"the generated {split} split", lambda: iter(pairs))
    raise InputError(
        f"data.{split} is not set; give data.{split}=[source_file,target_file], "
        "or one file with a tab between the sides"
    )
