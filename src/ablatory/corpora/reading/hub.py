"""A Hugging Face data set: a folder, or `hf:NAME` or `hf:NAME:SUBSET` on the hub."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from ablatory.corpora.reading.file import File
from ablatory.corpora.reading.libraries import BATCH, library_faults, require
from ablatory.corpora.reading.records import records_table
from ablatory.corpora.reading.table import SPLIT_NAMES, Dropped, Table
from ablatory.errors import InputError, unknown

PREFIX = "hf:"
SAVED = ("dataset_dict.json", "state.json")
"""What `save_to_disk` leaves."""


def is_data_set(file: File) -> bool:
    return str(file.path).startswith(PREFIX) or file.path.is_dir()


class DataSet:
    def __init__(self, file: File) -> None:
        self.file = file

    def split_for(self, split: str) -> str | None:
        """Its own name for `train`, `valid` or `test`, if it has that split."""
        return next((name for name in SPLIT_NAMES[split] if name in self._splits), None)

    def files(self) -> list[Path]:
        """Where the library keeps its records."""
        return [Path(x["filename"]) for each in self._splits.values() for x in each.cache_files]

    def table(self, split: str | None) -> tuple[Table, int]:
        """Also how many of the file's parts it took to name the split."""
        file, names = self.file, list(self._splits)
        named = file.parts[:1] if file.parts and file.parts[0] in names else ()
        chosen = (
            named[0] if named else names[0] if len(names) == 1 else self.split_for(split or "test")
        )
        if chosen is None and file.parts:
            raise unknown(f"split of {file}", file.parts[0], names)
        if chosen is None:
            raise InputError(
                f"{file} has the splits {', '.join(names)}; name one: {file}#{names[0]}"
            )
        name = f"{file}#{chosen}"

        def records(_: Dropped) -> Iterator[tuple[int, Any]]:
            with library_faults(name):
                batches = self._splits[chosen].with_format("arrow").iter(BATCH)
                yield from enumerate((row for x in batches for row in x.to_pylist()), 1)

        table = records_table(name, records, {"format": "huggingface"}, file.reading, "row")
        return table, len(named)

    @cached_property
    def _splits(self) -> dict[str, Any]:
        name, _, subset = str(self.file.path).removeprefix(PREFIX).partition(":")
        if self.file.path.is_dir():
            name, subset = str(self.file.path), ""
        require("datasets", "datasets", f"{self.file}, as a Hugging Face data set,")
        import datasets

        with library_faults(f"the Hugging Face data set {self.file}"):
            if any(Path(name, mark).exists() for mark in SAVED):
                found = datasets.load_from_disk(name)
            else:
                found = datasets.load_dataset(name, subset or None)
        return dict(found) if isinstance(found, dict) else {"train": found}
