"""What a step would cost, and why none in the store will do, from the stored one most like it."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any, TypedDict

from ablatory.config.overrides import spell
from ablatory.config.tree import flatten
from ablatory.engine.planner import Lineage, Planner
from ablatory.engine.step import Step
from ablatory.files import Json

MOST_CANDIDATES = 100
"""How many of the newest steps of each name are looked at."""
MOST_NAMED = 3
OWN = {
    "own_modules": "the code of {} differs",
    "own_imports": "the code of {} differs",
    "own_files": "the file that {} names differs",
    "environment": "a value from the environment differs",
}

Differences = dict[tuple[str, ...], tuple[Any, Any]]


class Forecast(TypedDict):
    """What is not known is None."""

    like: str | None
    why: str
    seconds: float | None
    bytes: int | None


class Forecaster:
    def __init__(self, planner: Planner) -> None:
        self.planner, self.store = planner, planner.store
        self._record = cache(self.store.record)
        self._candidates = cache(self._newest)
        self._planned, self._stored = cache(self._of_planned), cache(self._of_stored)

    def forecast(self, step: Step) -> Forecast:
        if self._record(step.id):
            like, why = step.id, "it is stored, but out of date"
        elif candidates := self._candidates(step.name):
            like = min(candidates, key=lambda other: _distance(self._differences(step, other)))
            why = (
                _explain(self._differences(step, like), self.planner.digests)
                or "its code has a new version"
            )
        else:
            return {"like": None, "why": "the store has none yet", "seconds": None, "bytes": None}
        record = self._record(like)
        assert record
        factors = self.planner.relative_cost(step, record, self._planned(step), self._stored(like))
        if factors is None:
            return {"like": None, "why": why, "seconds": None, "bytes": None}
        work, size = factors
        stored = sum(file["bytes"] for file in record["files"].values())
        seconds = record["seconds"]
        # A step that was resumed took longer than its last sitting. A user's summary is free-form.
        if isinstance(in_all := record["summary"].get("seconds"), int | float):
            seconds = max(seconds, in_all)
        return {"like": like, "why": why, "seconds": seconds * work, "bytes": round(stored * size)}

    def _newest(self, kind: str) -> list[str]:
        found: list[os.DirEntry[str]] = []
        with suppress(FileNotFoundError):  # another command may be pruning the store
            found = [
                x for x in os.scandir(self.store.home / "steps") if x.name.startswith(f"{kind}-")
            ]
            found.sort(key=lambda entry: (-entry.stat().st_mtime_ns, entry.name))
        return [entry.name for entry in found[:MOST_CANDIDATES] if self._record(entry.name)]

    def _differences(self, step: Step, other: str) -> Differences:
        ours, theirs = self._planned(step), self._stored(other)
        return {
            x: (theirs.get(x), ours.get(x)) for x in ours | theirs if theirs.get(x) != ours.get(x)
        }

    def _of_planned(self, step: Step) -> Lineage:
        return _lineage(step.settings, ((x.name, self._planned(x)) for x in step.inputs))

    def _of_stored(self, step_id: str) -> Lineage:
        if (record := self._record(step_id)) is None:
            return {}
        inputs = ((each.split("-")[0], self._stored(each)) for each in record["inputs"])
        return _lineage(record["settings"], inputs)


def total(forecasts: list[Forecast], workers: int) -> Json:
    known = [each for each in forecasts if each["like"]]
    seconds = [each["seconds"] or 0 for each in known]
    is_known = known or not forecasts
    return {
        "seconds": max([sum(seconds) / workers, *seconds]) if is_known else None,
        "bytes": sum(each["bytes"] or 0 for each in known) if is_known else None,
        "workers": workers,
        "unknown": len(forecasts) - len(known),
    }


def _lineage(settings: Json, inputs: Iterable[tuple[str, Lineage]]) -> Lineage:
    own: Lineage = {(key,): value for key, value in flatten(settings).items()}
    return own | {(kind, *path): x for kind, lineage in inputs for path, x in lineage.items()}


def _distance(differences: Differences) -> tuple[int, int]:
    """Another seed costs the same, so that is the nearest of all."""
    keys = {path[-1] for path in differences}
    return len(keys - {"seed"}), len(keys)


def _explain(differences: Differences, digests: Mapping[str, str]) -> str:
    """Name each setting once, as the step nearest to this one has it."""
    named: dict[str, str] = {}
    for path in sorted(
        differences, key=lambda path: (len(path), not path[-1].endswith("_target_"))
    ):
        key, (was, now) = path[-1].removesuffix("._target_"), differences[path]
        if key in digests:
            named.setdefault(digests[key], f"{digests[key]} differs")
        elif (part := key.partition("."))[0] in OWN:
            named.setdefault(key, OWN[part[0]].format(part[2]))
        elif not any(key.startswith(f"{other}.") for other in named):  # a class brings its own keys
            was, now = (
                "unset" if x is None else spell(x).removeprefix("ablatory.") for x in (was, now)
            )
            named.setdefault(key, f"{key}: {was} → {now}")
    more = [f"and {len(named) - MOST_NAMED} more"] * (len(named) > MOST_NAMED)
    return "; ".join([*list(named.values())[:MOST_NAMED], *more])
