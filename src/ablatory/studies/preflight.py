"""What is wrong with a study's design, as far as its planned runs tell."""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import NormalDist

from ablatory.analysis.comparisons import ALPHA, FEWEST_EXAMPLES
from ablatory.analysis.documents import CUMULATIVE, NAMED_ROWS, SCREENING
from ablatory.config.overrides import Override
from ablatory.config.tree import flatten
from ablatory.engine.planner import Run
from ablatory.errors import InputError, unknown
from ablatory.notices import warn
from ablatory.studies.design import Study
from ablatory.studies.recipe import Recipe
from ablatory.studies.request_file import overrides_of, settle
from ablatory.studies.rows import OF_PARTS, varied_keys


def check_design(
    study: Study, runs: Sequence[Sequence[Run]], recipe: Recipe, metric: str | None
) -> None:
    """`runs` are each row's, and `metric` leads the table."""
    firsts = [own[0] for own in runs]
    recipe.refuse_unused(varied_keys(study.variants), firsts)
    if study.options.speed and not recipe.can_time:
        raise InputError(f"study.speed cannot time {recipe.stem}; return a time as a metric")
    if study.options.design in OF_PARTS:
        _check_parts(study, firsts)
    else:
        _check_switches(study, recipe)
    if study.options.margin:
        _check_margin(study, runs, recipe, metric)
    metrics = [name for run in firsts for name in recipe.metrics(run.config) or ()]
    for mistake in study.layout.mistakes(metrics, study.options.design):
        raise mistake
    trees = [run.config.tree() for run in firsts] if study.layout.settings else []
    known = {key for tree in trees for key in (*tree, *flatten(tree))}
    for key in study.layout.settings.keys() - known - {*varied_keys(study.variants)}:
        raise unknown("key in report.settings:", key, known)


def steps_of(study: Study) -> list[list[str | int]]:
    """Return each two rows of a cumulative design that differ by one part."""
    lines: dict[object, list[str]] = {}
    for row in study.variants:
        others = [(key, x) for key, x in row.levels.items() if key != NAMED_ROWS]
        lines.setdefault((row.column, *others), []).append(row.label)
    pairs = (pair for labels in lines.values() for pair in pairwise(labels))
    return list(map(list, pairs)) if study.options.design == CUMULATIVE else []


def _check_parts(study: Study, runs: Sequence[Run]) -> None:
    """Refuse a part that is the same run as the row that it is set against, wherever it stands."""
    by_part: dict[str, list[str]] = {}
    for row, run in zip(study.variants, runs, strict=True):
        by_part.setdefault(row.levels[NAMED_ROWS], []).append(run.id)
    first, *others = (row.line for row in OF_PARTS[str(study.options.design)](study.parts))
    for before, name in zip([first, *others], others, strict=False):
        if by_part[name] == by_part[before if study.options.design == CUMULATIVE else first]:
            raise _idle(name[2:])


def _check_switches(study: Study, recipe: Recipe) -> None:
    """Refuse a part of a grid or a screening that would change no row that lacks it."""

    def changes(row: list[Override], part: list[Override]) -> bool:
        try:
            both = row, settle(row, part, recipe.composer)
            return len({recipe.plan_run(x, study.shared).id for x in both}) > 1
        except InputError:  # the part does not apply to that row
            return True

    for name, part in study.parts.items():
        keys = {x.key for x in overrides_of(part)}
        on = [row.overrides for row in study.variants if row.levels.get(name) == name]
        off = [row.overrides for row in study.variants if row.levels.get(name) != name]
        if not any(changes(row, [x for x in on[0] if x.key in keys]) for row in off):
            raise _idle(name)


def _idle(part: str) -> InputError:
    return InputError(
        f"the part '{part}' changes nothing: its values are the defaults, or `base` or "
        "the command line sets them too; `base` should be the model without any part"
    )


def _check_margin(
    study: Study, runs: Sequence[Sequence[Run]], recipe: Recipe, metric: str | None
) -> None:
    options, margin = study.options, study.options.margin or 0
    seeds = options.max_seeds if options.half_width else max(map(len, runs))
    tests = len(study.variants) - len({row.column for row in study.variants})
    if options.design == SCREENING:
        seeds *= len({row.line for row in study.variants}) // 2
        tests = len(study.variants[0].levels)
    if seeds < 2:
        raise InputError("study.margin needs the noise of the seeds; give several, as seed=1,2,3")
    examples, noise = recipe.test_noise(runs[0][0], metric, study.layout.split)
    if examples is not None and examples < FEWEST_EXAMPLES:
        raise InputError(
            f"study.margin needs a test set of {FEWEST_EXAMPLES} or more; use a larger one"
        )
    if not (examples and noise) or len({own[0].main_step for own in runs}) < 2:
        return
    errors = -NormalDist().inv_cdf(ALPHA / max(1, tests))  # Holm's first threshold
    if (least := errors * noise / math.sqrt(examples * seeds)) > margin:
        warn(
            f"With {examples:,} {recipe.reporter.example}s and {seeds} seeds, rows that train "
            f"apart can hardly be shown to lie within {margin:g}: that takes a margin above "
            f"{least:.2g}, {math.ceil(seeds * (least / margin) ** 2)} seeds, or a larger test set."
        )
