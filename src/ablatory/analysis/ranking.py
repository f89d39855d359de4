"""Which trials are better than which."""

from ablatory.analysis.documents import Goal, Trial


def distinct(trials: list[Trial], *states: str) -> list[Trial]:
    """A repeated point is the same run, and counts once."""
    return [trial for trial in trials if trial["state"] in states and trial["repeats"] is None]


def costs(trial: Trial, objectives: list[Goal]) -> list[float]:
    """Return the trial's values, signed so that lower is better."""
    return [
        value if objective["direction"] == "minimize" else -value
        for value, objective in zip(trial["values"], objectives, strict=True)
    ]


def pareto_front(trials: list[Trial], objectives: list[Goal]) -> list[Trial]:
    """Return the trials that no other dominates, best first."""
    front: list[tuple[list[float], Trial]] = []
    for trial in sorted(trials, key=lambda trial: costs(trial, objectives)):
        ours = costs(trial, objectives)
        if not any(all(a <= b for a, b in zip(x, ours, strict=True)) for x, _ in front):
            front.append((ours, trial))
    return [trial for _, trial in front]
