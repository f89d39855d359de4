"""All that a table needs of one system's outputs. It holds no text, so it can be published."""

import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ablatory.errors import InputError
from ablatory.files import Json, read_json, replacing, write_json
from ablatory.metrics import Measurement

FORMAT = 1


@dataclass(frozen=True)
class Record:
    test_set: str
    """A digest of the references. Only records with the same one can be compared."""
    outputs: str
    measurements: dict[str, Measurement]
    source_lengths: NDArray[np.int64]
    run: Json
    """How the model was trained; empty for another toolkit's outputs."""

    def save(self, stem: Path, **about: Any) -> None:
        arrays: dict[str, Any] = {"source_lengths": _compact(self.source_lengths)}
        metrics = {}
        for name, measured in self.measurements.items():
            arrays[f"metric.{name}"] = _compact(measured.statistics)
            metrics[name] = {"formula": measured.formula, "signature": measured.signature}
        with replacing(stem.with_suffix(".npz")) as scratch:
            np.savez_compressed(scratch, **arrays)
        described = {"test_set": self.test_set, "outputs": self.outputs, "metrics": metrics}
        whole = {"format": FORMAT, **about, **described, "run": self.run}
        write_json(stem.with_suffix(".json"), whole, indent=None)

    @classmethod
    def load(cls, stem: Path) -> "Record":
        try:
            described = read_json(stem.with_suffix(".json"))
            if described["format"] > FORMAT:
                raise InputError(f"{stem}.json was written by a later version; upgrade ablatory")
            with np.load(stem.with_suffix(".npz")) as arrays:
                measurements = {
                    name: Measurement(arrays[f"metric.{name}"].astype(float), **metric)
                    for name, metric in described["metrics"].items()
                }
                lengths = arrays["source_lengths"].astype(np.int64)
            return cls(
                described["test_set"], described["outputs"], measurements, lengths, described["run"]
            )
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"the record {stem} is damaged or missing ({error})") from None


def _compact(values: NDArray[Any]) -> NDArray[Any]:
    """Counts in two bytes each, column by column, which compresses best."""
    small = values.astype(np.uint16, order="F")
    return small if np.array_equal(small, values) else values
