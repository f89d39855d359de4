"""What `auto` comes to as the number of epochs and as the dropout."""

import math
from collections.abc import Iterable

from ablatory.files import Json
from ablatory.hyperparameters import is_pretrained

AUTO = "auto"
EPOCHS, DROPOUT = "trainer.max_epochs", "model.dropout"
LIMITS = (EPOCHS, "trainer.max_steps")
USUAL: Json = {EPOCHS: 6, DROPOUT: 0.0}
ENOUGH_TEXT = 7_500_000
"""Bytes of targets that stand for six epochs: about 2,000 updates of the default batch."""
MOST_EPOCHS = 100
FINE_TUNING_EPOCHS = 3
DROPOUT_FROM = ((20, 0.2), (10, 0.1), (0, 0.0))
"""From how many epochs on each rate of dropout holds."""


def is_tuned_corpus(data: Json) -> bool:
    """Whether it is the corpus on which the usual values were chosen."""
    return data.get("name") == "multi30k" and not data.get("train") and data.get("fraction", 1) == 1


def left_open(tree: Json) -> list[str]:
    """Return the keys that the corpus decides. With a limit on training, it decides none."""
    if (
        is_tuned_corpus(tree.get("data", {}))
        or _has_limit(tree)
        or is_pretrained(tree.get("model"))
    ):
        return []
    return [key for key in USUAL if _is_auto(tree, key)]


def settle_as_usual(tree: Json) -> None:
    """Give each `auto` the value that it has for a corpus of the usual size."""
    has_limit = _has_limit(tree)
    usual = USUAL | {EPOCHS: tree.get("trainer", {}).get("usual_epochs", USUAL[EPOCHS])}
    if is_pretrained(tree.get("model")):
        usual = {EPOCHS: FINE_TUNING_EPOCHS, DROPOUT: None}
    for key in (key for key in USUAL if _is_auto(tree, key)):
        group, name = key.split(".")
        tree[group][name] = None if has_limit and group == "trainer" else usual[key]


def sized_to(targets: Iterable[str], usual_epochs: float) -> Json:
    """Return the values that differ from the usual ones for a corpus with these targets."""
    size = 0
    for target in targets:
        size += len(target.encode())
        if size * USUAL[EPOCHS] >= ENOUGH_TEXT:
            return {}
    epochs = min(MOST_EPOCHS, math.ceil(ENOUGH_TEXT * usual_epochs / USUAL[EPOCHS] / max(1, size)))
    dropout = next(rate for fewest, rate in DROPOUT_FROM if epochs >= fewest)
    sized, usual = {EPOCHS: epochs, DROPOUT: dropout}, USUAL | {EPOCHS: usual_epochs}
    return {key: value for key, value in sized.items() if value != usual[key]}


def _has_limit(tree: Json) -> bool:
    return not _is_auto(tree, EPOCHS) or tree["trainer"].get("max_steps") not in (None, -1)


def _is_auto(tree: Json, key: str) -> bool:
    group, name = key.split(".")
    return bool(isinstance(tree.get(group), dict) and tree[group].get(name) == AUTO)
