"""The overrides that make a run of the first release again, where a default has changed since."""

from collections.abc import Sequence

from ablatory.config.budget import EPOCHS, USUAL, is_tuned_corpus
from ablatory.config.overrides import Override, parse_override
from ablatory.config.schema import POINT_TASKS
from ablatory.config.tree import flatten
from ablatory.files import Json

LIMITS = (EPOCHS, "trainer.max_steps")


def with_released_defaults(words: Sequence[str], config: Json) -> list[str]:
    """Return a stored run's overrides, with what its config has from an earlier default."""
    typed = {word.partition("=")[0].lstrip("+~"): word for word in words}
    data, teacher, trainer = config["data"], config["teacher"], config["trainer"]
    was_default: Json = {}
    if teacher["kind"] in ("at", "run") and teacher["init_encoder"]:
        was_default["teacher.init_encoder"] = True
    if data["train"]:
        was_default["data.keep_overlap"] = True
    is_sized_now = data["name"] not in ("demo", *POINT_TASKS) and not is_tuned_corpus(data)
    if is_sized_now and (trainer["max_epochs"], trainer["max_steps"]) == (USUAL[EPOCHS], None):
        was_default[EPOCHS] = USUAL[EPOCHS]
    if is_sized_now and (word := typed.get("teacher.overrides")):
        own = parse_override(word).value or {}
        if flatten(own).keys().isdisjoint(LIMITS):
            limited = str(Override("teacher.overrides", own | {EPOCHS: USUAL[EPOCHS]}))
            words = [limited if each == word else each for each in words]
    return [*words, *(str(Override(x, y)) for x, y in was_default.items() if x not in typed)]
