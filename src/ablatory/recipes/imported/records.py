"""One line of a spreadsheet, or one run of W&B, and what the names of its columns say."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from ablatory.analysis.reporter import HIGHER_WORDS, LOWER_WORDS
from ablatory.engine.curve_log import SPLIT_NAMES
from ablatory.errors import InputError

Value = float | str | None
UNDER_WAY = {"running", "pending", "preempting", "preempted", "queued"}
ENDED_BADLY = {"crashed", "failed", "killed"}
STATES = {"finished", *UNDER_WAY, *ENDED_BADLY}
METRIC_WORDS = {*f"{LOWER_WORDS} {HIGHER_WORDS} score bleu chrf ter rouge comet".split()}
SETTING_WORDS = {"weight", "scale", "coef", "lambda", "alpha", "size", "type", "fn", "every"}
"""With one of these, as in `loss_weight`, a name is no metric's."""


@dataclass(frozen=True)
class Record:
    place: str
    """What a message calls it, such as `line 4`."""
    seed: int
    values: dict[str, Value]
    example: str | None = None
    state: str = "finished"


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


def split_of(name: str) -> str | None:
    words = words_of(name)
    found = (SPLIT_NAMES.get(word) for word in (*words[:1], *words[-1:]))
    return next(filter(None, found), None) if len(words) > 1 else None


def sounds_like_a_metric(name: str) -> bool:
    words = set(words_of(name))
    return bool(words & METRIC_WORDS and not words & SETTING_WORDS)


def seed_column(names: Iterable[str], source: str) -> str | None:
    """Return `seed`, or else the one name that ends in it, such as `trainer.seed`."""
    found = [name for name in names if words_of(name)[-1:] == ["seed"]]
    found = [name for name in found if len(words_of(name)) == 1] or found
    if len(found) > 1:
        raise InputError(f"{source} has the seeds {' and '.join(found)}; call one of them seed")
    return next(iter(found), None)


def spelt_as_in(name: str, columns: Collection[str]) -> str:
    """Return the column that a typed name means, in whatever letter case."""
    alike = [column for column in columns if words_of(column) == words_of(name)]
    return name if name in columns or len(alike) != 1 else alike[0]


def text_of(value: Value) -> str:
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else repr(value)
    return "null" if value is None else value
