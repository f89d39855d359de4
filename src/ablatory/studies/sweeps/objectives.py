"""What a sweep optimises. It is never a figure of the test split."""

import re
from typing import Literal, NamedTuple

from ablatory.analysis.documents import Speed
from ablatory.engine.result import Result
from ablatory.errors import InputError, unknown
from ablatory.files import Json
from ablatory.measurement import Point

DIRECTED = re.compile(r"(min|max)imi[sz]e\((.*)\)")
TIMED = {"latency": "batch_1_ms", "throughput": "sentences_per_second"}


class Objective(NamedTuple):
    name: str
    direction: Literal["minimize", "maximize"]

    @classmethod
    def parse(cls, text: str) -> "Objective":
        """Read a name, perhaps inside `minimize(…)` or `maximize(…)` as the preflight puts it."""
        directed = DIRECTED.fullmatch(text)
        name = re.sub(r"^valid[./]", "", directed[2].strip() if directed else text)
        if re.match(r"test[./_]", name):
            raise InputError(
                f"the objective cannot be {name}: settings that are chosen on the test split make "
                f"its scores meaningless; write {name[5:]}, which is the validation split's"
            )
        lower = directed[1] == "min" if directed else name in ("latency", "parameters")
        return cls(name, "minimize" if lower else "maximize")

    def value(self, result: Result, speed: Speed) -> float:
        timed = {name: dict(speed).get(key) for name, key in TIMED.items() if speed}
        found: Json = {"parameters": result.cost.parameters, **timed, **result.valid}
        if found.get(self.name) is None:
            raise unknown("validation metric for sweep.objective:", self.name, result.valid)
        return float(found[self.name])

    def so_far(self, curve: list[Point], stand_in: "Objective | None") -> list[float]:
        """Return a value for each validation. Training measures few, so another may stand in."""
        keys = {f"valid/{self.name}": 1, self.name: 1}
        if stand_in:
            keys.setdefault(
                f"valid/{stand_in.name}", 1 if stand_in.direction == self.direction else -1
            )
        for key, sign in keys.items():
            if values := [sign * point[key] for point in curve if key in point]:
                return values
        return []
