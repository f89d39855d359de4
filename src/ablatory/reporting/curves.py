"""Which validation score a report follows through training, and its course."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ablatory.files import Json
from ablatory.metrics.formulas import Array
from ablatory.reporting.layout import Layout, Row


class Panel(NamedTuple):
    title: str | None
    score: str
    curves: dict[str, Array]
    """By line: (seeds, validations, 3) updates, seconds and scores."""


def curve_panels(layout: Layout) -> list[Panel]:
    """Return a panel for each column, or for each kind of loss where its rows share no score."""
    panels = []
    for column, everyone in layout.columns.items():
        rows: list[Row] = []
        for row in everyone:
            if row.runs and all(validations(row) != validations(other) for other in rows):
                rows.append(row)
        if not any(len(seed) > 1 for row in rows for seed in validations(row)):
            continue
        score = shared_score(rows, layout.metric)
        alike = defaultdict(list)
        for row in rows:
            alike[None if score else _loss_of(row)].append(row)
        for loss, some in alike.items():
            title = ": ".join(filter(None, [column, loss])) if len(alike) > 1 else column
            curves = {row.line: _curve(row, score or "loss") for row in some}
            panels.append(Panel(title, score or "loss", curves))
    return panels


def shared_score(rows: list[Row], metric: str) -> str | None:
    """Return the leading metric if all were validated in it, or else a score that compares."""
    watched = [list(seed[0]) for row in rows for seed in validations(row)]
    for key in (f"valid/{metric}", *watched[0]):
        if key.startswith("valid/") and key != "valid/loss" and all(key in x for x in watched):
            return key.removeprefix("valid/")
    return "loss" if len(set(map(_loss_of, rows))) == 1 else None


def kind_of_loss(config: Json, vocabulary: int | str | None) -> str:
    """Name what a run's loss measures. Only losses of the same name compare."""
    decoder, tokenizer = config.get("decoder", {}), config.get("tokenizer", {})
    by_token = not decoder or "stepwise" in decoder.get("provides", [])
    loss = "Next-token loss" if by_token else f"Loss of {decoder['_target_'].rpartition('.')[2]}"
    tokens = " ".join(map(str, filter(None, [vocabulary, tokenizer.get("kind"), "tokens"])))
    return f"{loss}{' with coverage' * bool(decoder.get('coverage'))}, over {tokens}"


def validations(row: Row) -> list[list[Json]]:
    """Return each seed's validated points."""
    return [[point for point in run["curve"] if "valid/loss" in point] for run in row.runs]


def _loss_of(row: Row) -> str:
    groups = {group: row.settings(group) for group in ("decoder", "tokenizer")}
    return kind_of_loss(groups, row.runs[0].get("vocabulary"))


def _curve(row: Row, score: str) -> Array:
    points = [
        [(at["update"], at.get("seconds", np.nan), at[f"valid/{score}"]) for at in same_place]
        for same_place in zip(*validations(row), strict=False)  # until the first seed stopped
    ]
    return np.array(points).swapaxes(0, 1)
