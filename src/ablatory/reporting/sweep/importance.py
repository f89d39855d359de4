"""How much each dimension decides whether a trial is among the best, by Optuna's PED-ANOVA."""

import warnings
from typing import Any

from ablatory.files import Json
from ablatory.reporting.sweep.ranking import costs, distinct

FEWEST_TRIALS = 8
BEST_SHARE = 0.25


def importances(trials: list[Json], definition: Json) -> Json | None:
    """For each objective, shares that sum to 1. Pruned and failed trials count as the worst."""
    complete, others = distinct(trials, "complete"), distinct(trials, "pruned", "fail")
    if len(complete) < 2 or len(complete) + len(others) < FEWEST_TRIALS:
        return None
    objectives, found = definition["objectives"], {}
    for index, objective in enumerate(objectives):
        ours = sorted(complete, key=lambda trial: costs(trial, objectives)[index])
        values = [costs(trial, objectives)[index] for trial in ours]
        places = [*map(values.index, values), *[len(values)] * len(others)]  # ties share a place
        if places.count(0) > len(places) / 2:
            return None
        share = min(BEST_SHARE, len(complete) / len(places))
        ranked = list(zip(places, ours + others, strict=True))
        found[objective["name"]] = _of_ranking(ranked, definition["space"], share)
    return found


def _of_ranking(
    ranked: list[tuple[int, Json]], space: list[Json], share: float
) -> dict[str, float]:
    import optuna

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
