"""What the first release left out of a report's folder, worked out from what it did keep."""

import shlex
from contextlib import suppress
from functools import cache

from ablatory.config.overrides import Override
from ablatory.config.released import with_released_defaults
from ablatory.config.schema import RunConfig
from ablatory.config.settings import validate
from ablatory.config.tree import flatten
from ablatory.errors import InputError
from ablatory.files import Json, digest
from ablatory.reporting.layout import Layout

FIRST_SEEDS = 3
UNSHARED: Json = {
    "launcher": {"workers": None, "threads": None},
    "logger": {"mode": "disabled", "project": None, "entity": None},
}
"""Stands in for the groups that a report's configs lack."""


def link_teachers(layout: Layout) -> None:
    """Name the trainings of students and of their teachers' rows after their settings."""
    runs = [x for row in layout.rows for x in row.replicates if x.config and not x.trainings]
    configs = [each.config or {} for each in runs]
    if all(config["teacher"]["kind"] != "at" for config in configs):
        return

    from ablatory.config.compose import Composer  # only now, since Hydra is slow to import

    composer = cache(Composer)
    for each, config in zip(runs, configs, strict=True):
        teacher, names = config["teacher"], []
        corpus = [{x: y for x, y in config["data"].items() if x != "test"}, config["tokenizer"]]
        seed = config["seed"] if teacher.get("seed") is None else teacher["seed"]
        with suppress(InputError):  # the teacher's own config groups may not be at hand
            if teacher["kind"] == "none":
                names.append(_recipe(validate(RunConfig, UNSHARED | config)))
            elif teacher["kind"] == "at":
                names.append(typed := flatten(teacher["overrides"] or {}))
                if "${" not in str(typed):
                    overrides = [Override.of(*pair) for pair in typed.items()]
                    inherited = Override("data", config["data"]["name"])
                    task = Override("data.task", config["data"]["task"])
                    names.append(_recipe(composer().compose([inherited, task, *overrides])))
        each.trainings = [digest([name, corpus, seed]) for name in names]


def spell_out_defaults(layout: Layout) -> None:
    """Add to each row's command what it needs to ask for the same runs today."""
    for row in layout.rows:
        if row.command and (config := row.replicates[0].config):
            words = with_released_defaults(shlex.split(row.command), config)
            row.command = shlex.join(words) if words != shlex.split(row.command) else row.command


def mark_added_seeds(layout: Layout) -> None:
    """Take the first three seeds for those that `half_width` began with."""
    for row in layout.rows:
        for each in row.replicates[FIRST_SEEDS:]:
            each.is_added = True


def _recipe(config: RunConfig) -> Json:
    return config.architecture() | {x: getattr(config, x).identity() for x in ("optim", "trainer")}
