"""What a run has done so far, and which checkpoints that makes the ones to keep."""

from dataclasses import dataclass, field

from ablatory.hyperparameters import Trainer
from ablatory.measurement import Point


@dataclass
class History:
    updates: int = 0
    target_tokens: int = 0
    seconds: float = 0.0
    first_loss: float | None = None
    curve: list[Point] = field(default_factory=list)
    window_tokens: int = 0
    window: dict[str, float] = field(default_factory=dict)
    """Token-weighted sums of the losses since the curve's last point."""

    @property
    def validations(self) -> list[Point]:
        return [point for point in self.curve if "valid/loss" in point]


def ranked(validations: list[Point], monitor: str, sign: int) -> list[Point]:
    """Sort the best first; `sign` is 1 if lower is better. The loss settles ties."""
    return sorted(validations, key=lambda at: (sign * at[f"valid/{monitor}"], at["valid/loss"]))


def kept_updates(validations: list[Point], trainer: Trainer, sign: int) -> list[int]:
    order = (
        ranked(validations, trainer.monitor, sign) if trainer.keep == "best" else validations[::-1]
    )
    return sorted(int(point["update"]) for point in order[: trainer.average])


def out_of_patience(validations: list[Point], trainer: Trainer, sign: int) -> bool:
    if trainer.patience is None or not validations:
        return False
    best = ranked(validations, trainer.monitor, sign)[0]
    return sum(point["update"] > best["update"] for point in validations) >= trainer.patience
