"""All that a table needs of one run. It holds no text, so it can be published."""

import reprlib
import zipfile
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ablatory.engine.store import Circumstances
from ablatory.errors import InputError, RunError
from ablatory.files import Json, digest, read_json, replacing, write_json
from ablatory.measurement import Formula, Measurement, Point

FORMAT = 1
RESULT = "result"
"""The stem of its two files in a run's last step."""
ARCHIVE_FAULTS = (EOFError, zipfile.BadZipFile, zlib.error)


RESULT_SPLITS = ("train", "valid", "test")
SHAPE = 'such as {"valid": {"accuracy": 0.9}, "test": {"accuracy": [1, 0, 1]}}'


@dataclass(frozen=True)
class Cost:
    seconds: float | None = None
    updates: int | None = None
    epochs: float | None = None
    parameters: int | None = None
    trainable_parameters: int | None = None


@dataclass(frozen=True)
class Provenance:
    context: Circumstances
    """The circumstances of the run's main step."""
    code: dict[str, dict[str, str]]
    """The fingerprints of each step's code, by the step's name."""
    unspelt: str | None = None
    """A digest of the inputs that the config does not spell out."""


@dataclass(frozen=True)
class Result:
    """A run's scores, curve, cost and provenance. `Result.of` makes one from plain values."""

    measurements: dict[str, Measurement]
    """The test split's, by metric."""
    outputs: str
    """A digest of what was measured."""
    test_set: str = ""
    """A digest of the right answers. Only results with the same one can be compared."""
    test_inputs: str | None = None
    valid: dict[str, float] = field(default_factory=dict)
    curve: list[Point] = field(default_factory=list)
    cost: Cost = Cost()
    provenance: Provenance | None = None
    """None for outputs that no run made."""
    lengths: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    """The length of each test example, if they have one."""
    faults: Sequence[str] = ()
    """How the outputs look unfinished, in the recipe's words."""
    details: Json = field(default_factory=dict)
    """What else the recipe keeps for its reports. Those under `train` are shown with the cost."""
    valid_measurements: dict[str, Measurement] = field(default_factory=dict)
    """The statistics behind `valid`, which a run of the first release lacks."""

    @classmethod
    def of(cls, returned: object) -> Self:
        """Take scores by split and metric. Each is a number, or a value for each example.

        Result.of({"valid": {"accuracy": 0.91}, "test": {"accuracy": [1, 0, 1]}})
        """
        if not isinstance(returned, Mapping):
            raise RunError(
                f"the result is {reprlib.repr(returned)}, and should be a mapping {SHAPE}"
            )
        for split, scores in returned.items():
            if split not in RESULT_SPLITS or not isinstance(scores, Mapping):
                raise RunError(
                    f"the result has {split!r}, and should have scores by split, {SHAPE}"
                )
        train, valid, test = (
            {
                str(name): _measured(x, f"{split}.{name}")
                for name, x in returned.get(split, {}).items()
            }
            for split in RESULT_SPLITS
        )
        if not (valid or test):
            raise RunError(f"the result has no scores, and should have some {SHAPE}")
        outputs = digest({name: each.statistics.tolist() for name, each in test.items()})
        cost = Cost(parameters=round(x.score) if (x := train.pop("parameters", None)) else None)
        found = cls(test, outputs, valid=_scores(valid), details={"train": _scores(train)})
        return replace(found, cost=cost, valid_measurements=valid)

    def validated(self, by_example: bool) -> Self:
        """Return the result with the validation split in the place of the test split."""
        measured = {name: Measurement.of(x) for name, x in self.valid.items() if name != "loss"}
        measured = self.valid_measurements if by_example else measured
        measured = measured or {name: Measurement.of(x) for name, x in self.valid.items()}
        outputs = digest({name: each.statistics.tolist() for name, each in measured.items()})
        # Without a digest of its own, a validation set is taken to go with its test set.
        held_out = self.details.get("valid_set", self.test_set) if by_example else self.test_set
        changes: Json = {"outputs": outputs, "test_set": held_out, "test_inputs": None}
        return replace(self, measurements=measured, lengths=np.zeros(0, np.int64), **changes)

    @property
    def own_id(self) -> str:
        """The id of outputs that no run made."""
        return f"f{digest([self.test_set, self.outputs])}"

    def has_test_of(self, other: "Result") -> bool:
        """Say whether the answers are the same, and the inputs as far as both are known."""
        inputs = {self.test_inputs, other.test_inputs} - {None}
        return self.test_set == other.test_set and len(inputs) < 2

    def figures(self) -> dict[str, Json]:
        """Return its numbers by split. Those of training include the cost."""
        cost = {key: value for key, value in asdict(self.cost).items() if value is not None}
        train = self.details.get("train", {}) | cost
        return {"train": train, "valid": self.valid, "test": _scores(self.measurements)}

    def save(self, stem: Path, **about: Any) -> None:
        arrays: dict[str, Any] = {"source_lengths": _compact(self.lengths)}
        metrics = _take_apart(self.measurements, "metric", arrays)
        valid = _take_apart(self.valid_measurements, "valid", arrays)
        with replacing(stem.with_suffix(".npz")) as scratch:
            np.savez_compressed(scratch, **arrays)
        described: Json = {"test_set": self.test_set, "outputs": self.outputs, "metrics": metrics}
        described |= {"valid_metrics": valid} if valid else {}
        described |= {"faults": self.faults} if self.faults else {}
        whole = {"format": FORMAT, **about, **described, "run": self.saved_run()}
        write_json(stem.with_suffix(".json"), whole, indent=None)

    @classmethod
    def load(cls, stem: Path, formulas: Mapping[str, Formula]) -> Self:
        try:
            saved = read_json(stem.with_suffix(".json"))
            if saved["format"] > FORMAT:
                raise InputError(f"{stem}.json was written by a later version; upgrade ablatory")
            with np.load(stem.with_suffix(".npz"), allow_pickle=False) as arrays:
                measurements, valid = (
                    {
                        name: Measurement(
                            arrays[f"{prefix}.{name}"].astype(float),
                            formulas[each.pop("formula")],
                            **each,
                        )
                        for name, each in described.items()
                    }
                    for prefix, described in (
                        ("metric", saved["metrics"]),
                        ("valid", saved.get("valid_metrics", {})),
                    )
                )
                lengths = arrays["source_lengths"].astype(np.int64)
            digests, faults = (saved["outputs"], saved["test_set"]), saved.get("faults", ())
            found = cls(
                measurements, *digests, lengths=lengths, faults=faults, valid_measurements=valid
            )
            return found.with_saved_run(saved["run"]) if saved["run"] else found
        except (OSError, ValueError, KeyError, TypeError, *ARCHIVE_FAULTS) as error:
            raise InputError(f"the record {stem} is damaged or missing ({error})") from None

    def saved_run(self) -> Json:
        """Return all that is not measured, as it is saved."""
        if self.provenance is None:
            return {}
        known = asdict(self.provenance) | {"test_sources": self.test_inputs}
        known = {key: value for key, value in known.items() if value is not None}
        return self.details | self.figures() | {"curve": self.curve} | known

    def with_saved_run(self, run: Json) -> Self:
        rest, train = dict(run), dict(run["train"])
        rest.pop("test", None)
        return replace(
            self,
            test_inputs=rest.pop("test_sources", None),
            valid=rest.pop("valid"),
            curve=rest.pop("curve"),
            cost=Cost(**{key: train.pop(key, None) for key in asdict(Cost())}),
            provenance=Provenance(rest.pop("context"), rest.pop("code"), rest.pop("unspelt", None)),
            details=rest | {"train": train},
        )


def unspelt(settings: Iterable[Json]) -> str | None:
    """Name the inputs in steps' settings that tell two rows of one config apart."""
    keys = ("own_imports", "own_files", "environment")
    found = [each[key] for each in settings for key in keys if key in each]
    return digest(found) if found else None


def _measured(value: Any, where: str) -> Measurement:
    try:
        # A tensor may be on a GPU, or have a gradient.
        values = np.array(value.tolist() if hasattr(value, "tolist") else value)
    except (TypeError, ValueError, RuntimeError):
        values = np.array(None)
    if values.dtype.kind not in "biuf" or values.ndim > 1 or not values.size:
        raise RunError(f"{where} is {reprlib.repr(value)}; give a number, or one for each example")
    if not np.isfinite(values).all():
        raise RunError(f"{where} is not finite: it has NaN or infinity")
    return Measurement.of(values.item() if values.size == 1 else values)


def _take_apart(measurements: Mapping[str, Measurement], prefix: str, arrays: Json) -> Json:
    """Put their statistics among the arrays, and return what else describes them."""
    described: Json = {}
    for name, each in measurements.items():
        arrays[f"{prefix}.{name}"] = _compact(each.statistics)
        described[name] = {"formula": each.formula.__name__, "signature": each.signature}
        if each.lower_is_better is not False:
            described[name]["lower_is_better"] = each.lower_is_better
    return described


def _scores(measurements: Mapping[str, Measurement]) -> dict[str, float]:
    return {name: each.score for name, each in measurements.items()}


def _compact(values: NDArray[Any]) -> NDArray[Any]:
    """Store counts in two bytes each, column by column, which compresses best."""
    with np.errstate(invalid="ignore"):
        small = values.astype(np.uint16, order="F")
    return small if np.array_equal(small, values) else values
