"""All that a table needs of one system's outputs. It holds no text, so it can be published."""

import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ablatory.corpora.words import source_length
from ablatory.errors import InputError
from ablatory.files import Json, digest, read_json, replacing, write_json
from ablatory.metrics.formulas import Array
from ablatory.metrics.measurement import Lines, Measurement, Metric, References
from ablatory.stats import on_resamples

FORMAT = 1
ARCHIVE_FAULTS = (EOFError, zipfile.BadZipFile, zlib.error)


class HeldOut(NamedTuple):
    sources: Lines
    """Empty if they are not known."""
    references: References


@dataclass(frozen=True)
class Record:
    test_set: str
    """A digest of the references. Only records with the same one can be compared."""
    outputs: str
    measurements: dict[str, Measurement]
    source_lengths: NDArray[np.int64]
    run: Json
    """How the model was trained; empty for another toolkit's outputs."""
    faults: Sequence[str] = ()
    """How a file of outputs looks unfinished, as `output_faults` names it."""

    _resampled: dict[str, Array] = field(
        default_factory=dict, init=False, compare=False, repr=False
    )

    @property
    def own_id(self) -> str:
        """For outputs that no run made."""
        return f"f{digest([self.test_set, self.outputs])}"

    @cached_property
    def training(self) -> str | None:
        """Names the training by its curve up to the first validation, which fine-tuning keeps."""
        start = []
        for point in self.run.get("curve", []):
            start.append({key: value for key, value in point.items() if key != "seconds"})
            if "valid/loss" in point:
                return digest(start)
        return None

    def has_test_of(self, other: "Record") -> bool:
        """The same references, and the same sources as far as both are known."""
        sources = {each.run.get("test_sources") for each in (self, other)} - {None}
        return self.test_set == other.test_set and len(sources) < 2

    def was_scored_on(self, test: HeldOut) -> bool:
        """These references, and these sources if it knows its own."""
        same_sources = self.run.get("test_sources") in (None, digest(test.sources))
        return same_sources and self.test_set == digest(test.references)

    def resampled(self, metric: str) -> Array:
        """The score on each of the test's resamples. A study asks again whenever a run ends."""
        if metric not in self._resampled:
            measured = self.measurements[metric]
            self._resampled[metric] = on_resamples(measured.resampled, len(measured.statistics))
        return self._resampled[metric]

    @classmethod
    def of_outputs(
        cls, outputs: Lines, test: HeldOut, metrics: Mapping[str, Metric], task: str
    ) -> "Record":
        """For outputs that no run made. Without sources, the lengths are the references'."""
        measured = {
            name: each(outputs, test.references, test.sources) for name, each in metrics.items()
        }
        lengths = [source_length(line or "", task) for line in test.sources or test.references[0]]
        return cls(digest(test.references), digest(outputs), measured, np.array(lengths), run={})

    def save(self, stem: Path, **about: Any) -> None:
        arrays: dict[str, Any] = {"source_lengths": _compact(self.source_lengths)}
        metrics: dict[str, Json] = {}
        for name, measured in self.measurements.items():
            arrays[f"metric.{name}"] = _compact(measured.statistics)
            metrics[name] = {"formula": measured.formula, "signature": measured.signature}
            metrics[name] |= {"lower_is_better": True} if measured.lower_is_better else {}
        with replacing(stem.with_suffix(".npz")) as scratch:
            np.savez_compressed(scratch, **arrays)
        described: Json = {"test_set": self.test_set, "outputs": self.outputs, "metrics": metrics}
        described |= {"faults": self.faults} if self.faults else {}
        whole = {"format": FORMAT, **about, **described, "run": self.run}
        write_json(stem.with_suffix(".json"), whole, indent=None)

    @classmethod
    def load(cls, stem: Path) -> "Record":
        try:
            described = read_json(stem.with_suffix(".json"))
            if described["format"] > FORMAT:
                raise InputError(f"{stem}.json was written by a later version; upgrade ablatory")
            with np.load(stem.with_suffix(".npz"), allow_pickle=False) as arrays:
                measurements = {
                    name: Measurement(arrays[f"metric.{name}"].astype(float), **metric)
                    for name, metric in described["metrics"].items()
                }
                lengths = arrays["source_lengths"].astype(np.int64)
            digests, faults = (described["test_set"], described["outputs"]), described.get("faults")
            return cls(*digests, measurements, lengths, described["run"], faults or ())
        except (OSError, ValueError, KeyError, TypeError, *ARCHIVE_FAULTS) as error:
            raise InputError(f"the record {stem} is damaged or missing ({error})") from None


def _compact(values: NDArray[Any]) -> NDArray[Any]:
    """Counts in two bytes each, column by column, which compresses best."""
    small = values.astype(np.uint16, order="F")
    return small if np.array_equal(small, values) else values
