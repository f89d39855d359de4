"""What studies and sweeps need to know of sequence-to-sequence runs."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import cast

from ablatory.analysis.documents import Speed
from ablatory.analysis.table import Row
from ablatory.config.overrides import Override
from ablatory.config.tree import apply
from ablatory.engine.planner import Run
from ablatory.engine.result import Result
from ablatory.errors import InputError, unknown
from ablatory.files import Json
from ablatory.hyperparameters import PLACEMENT
from ablatory.notices import warn
from ablatory.recipes.seq2seq.budget import AUTO, DROPOUT, EPOCHS
from ablatory.recipes.seq2seq.collector import Texts, lead_row
from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.recipes.seq2seq.loading import LoadedRun, time_runs
from ablatory.recipes.seq2seq.metric_names import respelt
from ablatory.recipes.seq2seq.outputs import Text
from ablatory.recipes.seq2seq.planner import Seq2SeqPlanner, Seq2SeqRun
from ablatory.recipes.seq2seq.reporter import Seq2SeqReporter
from ablatory.recipes.seq2seq.sizes import Sizes
from ablatory.recipes.seq2seq.stored import TrainedRun
from ablatory.recipes.seq2seq.teacher import with_teacher_overrides
from ablatory.recipes.seq2seq.unused_settings import unused_settings
from ablatory.recipes.seq2seq.warnings import kind_of_loss, seen_in_training
from ablatory.studies.recipe import Recipe
from ablatory.text.corpus import notices

HARDWARE = re.compile(rf"trainer=(auto|cpu|gpu|ddp)|trainer\.({'|'.join(PLACEMENT)})=.*")
LEAST_NOISE = {"bleu": 11.0, "chrf": 7.0, "ter": 12.0}
"""Three quarters of the least by which two seeds differ on a sentence in reports/attention."""


class Seq2SeqRecipe(Seq2SeqPlanner, Recipe):
    reporter = Seq2SeqReporter()
    can_time = True

    @property
    def stem(self) -> None:
        return None

    @cached_property
    def texts(self) -> Texts:
        return Texts(self)

    def shown_config(self, overrides: Sequence[Override], shared: Sequence[Override]) -> Json:
        """Return the config without reading the corpus, with `auto` for what its size decides."""
        compose = self.composer.compose
        tree = compose(with_teacher_overrides(compose(overrides), overrides, shared)).written()
        for key in self.composer.left_to_corpus(overrides):
            apply(tree, Override(key, AUTO))
        return tree

    def warnings_of(self, run: Run, result: Result | None) -> list[str]:
        is_seen = result and result.details["seen_in_training"]
        seen = [f"{seen_in_training(result.details)}."] if result and is_seen else []
        return [*notices(_config(run).data.model_dump()), *seen]

    def metrics(self, config: RunConfig) -> list[str]:
        return list(config.metrics)

    def leading_metric(self, config: RunConfig, typed: str | None) -> str:
        measured, known = config.metrics, self.composer.options("metrics")
        metric = respelt(typed or next(iter(measured)), [*measured, *known])
        if metric not in measured:
            if metric in known:
                raise InputError(f"study.metric={metric} is not measured; add it to `metrics`")
            raise unknown("study.metric", metric, measured)
        return metric

    def usual_objective(self, base: Sequence[Override]) -> str:
        return str(next(iter(self.composer.groups(self.composer.choices(base))["metrics"])))

    def lower_is_better(self, metric: str, run: Run) -> bool:
        if (component := _config(run).metrics.get(metric)) is None:
            return self.reporter.lower_is_better(metric)
        with self.own_code.importable():
            built = component.build(self.corpus(_config(run))[1])
        return bool(getattr(built, "lower_is_better", False))

    def watched_metric(self, run: Run) -> str:
        return _config(run).trainer.monitor

    def check_objectives(self, names: Sequence[str], runs: Sequence[Run]) -> None:
        configs = list(map(_config, runs))
        known = {
            *set.intersection(*(set(x.metrics) for x in configs)),
            "latency",
            "throughput",
            "loss",
            "parameters",
        }
        for name in set(names) - known:
            raise unknown("objective", name, known)
        kinds = sorted({kind_of_loss(x.tree(), x.tokenizer.vocab_size) for x in configs})
        if "loss" in names and len(kinds) > 1:
            warn(
                f"The trials' losses do not compare ({'; '.join(kinds)}), so they name no winner "
                "between those; choose a metric as sweep.objective."
            )

    def is_hardware(self, word: str) -> bool:
        return bool(HARDWARE.fullmatch(word))

    def unused_settings(self, config: RunConfig) -> dict[str, str]:
        return unused_settings(config)

    @cached_property
    def _sizes(self) -> Sizes:
        return Sizes(self)

    def count_parameters(self, run: Run) -> int | None:
        return self._sizes.of(run)

    def test_noise(
        self, run: Run, metric: str | None, split: str
    ) -> tuple[int | None, float | None]:
        corpus = self.corpus(_config(run))[0]
        scored = corpus.valid if split == "valid" else corpus.test
        return scored.content.pairs, LEAST_NOISE.get(metric or "")

    def keep_comparable(self, runs: Sequence[Run]) -> list[list[Override]]:
        """Give a row that sets its own length of training the dropout of the others."""
        sized = {
            run.named_steps["prepare"]: override
            for run in cast(Sequence[Seq2SeqRun], runs)
            for override in run.sized
            if override.key == DROPOUT
        }
        unlimited = [Override(EPOCHS, AUTO), Override("trainer.max_steps", None)]

        def more(run: Run) -> list[Override]:
            dropout, left_open = sized.get(run.named_steps["prepare"]), self.composer.left_to_corpus
            return (
                [dropout] if dropout and DROPOUT in left_open([*run.overrides, *unlimited]) else []
            )

        return list(map(more, runs))

    def untrained_row(self, baseline: Run, column: str | None) -> Row | None:
        config = _config(baseline)
        return lead_row(config, column, self.texts) if config.data.task == "summarization" else None

    def text_of(self, run: Run, result: Result) -> Callable[[], Text]:
        return partial(self.texts.of, TrainedRun(self.store, run.id), _config(run), result)

    def time(self, runs: Sequence[Run], split: str) -> list[Speed]:
        roots = self.composer.import_roots
        loaded = [LoadedRun(TrainedRun(self.store, x.id), _config(x), roots) for x in runs]
        return time_runs(loaded, split)


def _config(run: Run) -> RunConfig:
    return cast(RunConfig, run.config)


RECIPE = Seq2SeqRecipe
