"""How much each dimension decides whether a trial is among the best, by Optuna's PED-ANOVA."""

import warnings
from typing import Any

from ablatory.analysis.comparisons import ALPHA
from ablatory.analysis.documents import Definition, Goal, Trial
from ablatory.analysis.ranking import costs, distinct
from ablatory.analysis.statistics import association_p, holm
from ablatory.files import Json

FEWEST_TRIALS = 8
BEST_SHARE = 0.25


def importances(trials: list[Trial], definition: Definition) -> dict[str, dict[str, float]] | None:
    """Return for each objective the shares of the dimensions that stand out from noise.

    Pruned and failed trials count as the worst.
    """
    complete, others = distinct(trials, "complete"), distinct(trials, "pruned", "fail")
    if len(complete) < 2 or len(complete) + len(others) < FEWEST_TRIALS:
        return None
    objectives, found = definition["objectives"], {}
    for index, objective in enumerate(objectives):
        ours = sorted(complete, key=lambda trial: costs(trial, objectives)[index])
        values = [(0, 0, costs(trial, objectives)[index]) for trial in ours]
        values += [_standing(trial, objective) for trial in others]
        places = list(map(sorted(values).index, values))  # ties share a place
        if places.count(0) > len(places) / 2:
            return None
        share = min(BEST_SHARE, len(complete) / len(places))
        ranked = list(zip(places, ours + others, strict=True))
        real = _beyond_noise(ranked, definition["space"], ALPHA / len(objectives))
        shares = _of_ranking(ranked, definition["space"], share) if real else {}
        found[objective["name"]] = {name: x for name, x in shares.items() if name in real}
    return found if any(found.values()) else None


def _standing(trial: Trial, objective: Goal) -> tuple[int, int, float]:
    """Rank an unfinished trial by how far it got, and then by its last score."""
    sign, curve = (1 if objective["direction"] == "minimize" else -1), trial.get("curve", [])
    return 1, -len(curve), sign * curve[-1] if curve else 0.0


def _beyond_noise(ranked: list[tuple[int, Trial]], space: list[Json], alpha: float) -> set[str]:
    """Return the dimensions that the ranking follows more closely than chance would have it."""
    p_values = {}
    for dimension in space:
        name, is_number = dimension["name"], "choices" not in dimension
        drawn = [(place, x["params"][name]) for place, x in ranked if name in x["params"]]
        if len({value for _, value in drawn}) > 1:
            places, values = zip(*drawn, strict=True)
            p_values[name] = association_p(values, places, is_number)
    adjusted = zip(p_values, holm(list(p_values.values())), strict=True)
    return {name for name, p in adjusted if p < alpha}


def _of_ranking(
    ranked: list[tuple[int, Trial]], space: list[Json], share: float
) -> dict[str, float]:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    by_name = {dimension["name"]: _distribution(dimension) for dimension in space}
    study = optuna.create_study()
    for rank, trial in ranked:
        params = {
            name: value
            for name, value in trial["params"].items()
            if value in getattr(by_name[name], "choices", [value])
        }
        own = {name: by_name[name] for name in params}
        study.add_trial(optuna.create_trial(value=rank, params=params, distributions=own))
    drawn = sorted({name for trial in study.trials for name in trial.params})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=share)
        found = optuna.importance.get_param_importances(study, evaluator=evaluator, params=drawn)
    return {name: round(float(x), 4) for name, x in found.items() if not by_name[name].single()}


def _distribution(dimension: Json) -> Any:
    from optuna import distributions

    if "choices" in dimension:
        return distributions.CategoricalDistribution(dimension["choices"])
    kind: Any = (
        distributions.IntDistribution if dimension["step"] else distributions.FloatDistribution
    )
    return kind(dimension["low"], dimension["high"], log=dimension["log"], step=dimension["step"])
