"""Which point a trial tries. It depends on the trial's number, and not on who asks or when."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import optuna
from optuna.distributions import CategoricalDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState, create_trial

from ablatory.files import Json, digest
from ablatory.studies.sweeps.design import Options, Sweep
from ablatory.studies.sweeps.space import Choose, Dimension

RANDOM_BEFORE_TPE = 8


def chooser(sweep: Sweep, number: int, history: Sequence[FrozenTrial]) -> Choose:
    sampler, seed = sweep.options.sampler, sweep.options.seed
    if sampler == "grid":
        point: Json = next(islice(sweep.space.grid(), number, None))
        return lambda dimension: point[dimension.name]
    if sampler == "qmc":
        return _by_sobol(sweep.space.dimensions, seed, number)
    if sampler == "random" or number < RANDOM_BEFORE_TPE:
        return at_random(seed, number)
    return _by_tpe(sweep, number, history)


def at_random(seed: int, number: int) -> Choose:
    return lambda dimension: dimension.at(
        int(digest([seed, number, dimension.name])[:13], 16) / 2**52
    )


def pruner_for(options: Options) -> optuna.pruners.BasePruner:
    """A trial's steps are its validations, counted from 1."""
    if options.pruner == "median":
        return optuna.pruners.MedianPruner(options.startup, n_warmup_steps=options.grace)
    if options.pruner == "hyperband":
        return optuna.pruners.HyperbandPruner(min_resource=options.grace)
    return optuna.pruners.NopPruner()


def _by_sobol(dimensions: list[Dimension], seed: int, number: int) -> Choose:
    from scipy.stats.qmc import Sobol

    points = Sobol(len(dimensions), seed=seed).random_base2(number.bit_length())
    shares = dict(zip((each.name for each in dimensions), points[number].tolist(), strict=True))
    return lambda dimension: dimension.at(shares[dimension.name])


def _by_tpe(sweep: Sweep, number: int, history: Sequence[FrozenTrial]) -> Choose:
    seed = int(digest([sweep.options.seed, number])[:8], 16)
    scratch = optuna.create_study(
        sampler=optuna.samplers.TPESampler(n_startup_trials=1, seed=seed),
        directions=[objective.direction for objective in sweep.objectives],
    )
    scratch.add_trials(_failed_as_pruned(each) for each in history if each.number != number)
    trial = scratch.ask()

    def suggest(dimension: Dimension) -> Any:
        name, spread = dimension.name, dimension.distribution
        if isinstance(spread, CategoricalDistribution):
            return trial.suggest_categorical(name, spread.choices)
        if isinstance(spread, IntDistribution):
            return trial.suggest_int(
                name, spread.low, spread.high, step=spread.step, log=spread.log
            )
        return dimension.rounded(trial.suggest_float(name, spread.low, spread.high, log=spread.log))

    return suggest


def _failed_as_pruned(trial: FrozenTrial) -> FrozenTrial:
    """TPE ignores a failed trial, and would try its like again. A pruned one, it ranks last."""
    if trial.state != TrialState.FAIL:
        return trial
    return create_trial(
        state=TrialState.PRUNED, params=trial.params, distributions=trial.distributions
    )
