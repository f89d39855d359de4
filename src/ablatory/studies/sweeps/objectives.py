"""What a sweep optimises. It is never a figure of the test split."""

import re
from collections.abc import Collection
from typing import Literal, NamedTuple

from ablatory.config.schema import LOWER_IS_BETTER
from ablatory.errors import InputError, unknown
from ablatory.files import Json

DIRECTED = re.compile(r"(min|max)imi[sz]e\((.*)\)")
TIMED = {"latency": "batch_1_ms", "throughput": "sentences_per_second"}


class Objective(NamedTuple):
    name: str
    direction: Literal["minimize", "maximize"]

    @classmethod
    def parse(cls, text: str) -> "Objective":
        """A name, perhaps inside `minimize(…)` or `maximize(…)`."""
        directed = DIRECTED.fullmatch(text)
        name = re.sub(r"^valid[./]", "", directed[2].strip() if directed else text)
        if re.match(r"test[./_]", name):
            raise InputError(
                f"the objective cannot be {name}: settings that are chosen on the test split make "
                f"its scores meaningless; write {name[5:]}, which is the validation split's"
            )
        lower = (
            directed[1] == "min"
            if directed
            else name in (*LOWER_IS_BETTER, "latency", "parameters")
        )
        return cls(name, "minimize" if lower else "maximize")

    def check(self, metrics: Collection[str]) -> None:
        if self.name not in (known := {*metrics, *TIMED, "loss", "parameters"}):
            raise unknown("objective", self.name, known)

    def value(self, run: Json, speed: Json) -> float:
        if self.name in TIMED:
            return float(speed[TIMED[self.name]])
        return float({**run["train"], **run["valid"]}[self.name])

    def so_far(self, curve: list[Json], monitor: str) -> list[float]:
        """One value for each validation. Training measures few metrics, so another may stand in."""
        points = [point for point in curve if "valid/loss" in point]
        if points and f"valid/{self.name}" in points[0]:
            return [point[f"valid/{self.name}"] for point in points]
        sign = 1 if Objective.parse(monitor).direction == self.direction else -1
        return [sign * point[f"valid/{monitor}"] for point in points]
