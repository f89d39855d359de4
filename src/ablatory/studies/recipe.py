"""What studies and sweeps ask of a recipe."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar

from ablatory.analysis.documents import Speed
from ablatory.analysis.reporter import Reporter
from ablatory.analysis.table import Row
from ablatory.config.overrides import Override
from ablatory.config.schema import Config
from ablatory.engine.planner import Planner, Run
from ablatory.engine.result import Result
from ablatory.errors import InputError
from ablatory.files import Json
from ablatory.studies.naming import config_flags


class Recipe(Planner):
    """A kind of run: its config, its steps, and what its reports add.

        class Mine(Recipe):
            Config = MyConfig

            def plan(self, config):
                data = self.step(Load, config, {"size": config.size})
                return [data, self.step(Fit, config, {"seed": config.seed}, {"data": data})]

    Only `Config` and `plan` are needed. The other methods let mistakes be found before any run.
    """

    reporter: ClassVar[Reporter] = Reporter()
    can_time: ClassVar[bool] = False
    """Whether it has `time`, for `study.speed` and the objectives `latency` and `throughput`."""

    @property
    def stem(self) -> str | None:
        """What the name of a report begins with, unless a file gives one."""
        return self.name

    @property
    def command_flags(self) -> list[str]:
        """The flags that a report's commands end with."""
        return [*self.flags, *config_flags(self.config_dirs)]

    def shown_config(self, overrides: Sequence[Override], shared: Sequence[Override]) -> Json:
        """Return a run's config as `--cfg job` prints it."""
        config: Config = self.composer.compose(overrides)
        return config.written()

    def warnings_of(self, run: Run, result: Result | None) -> list[str]:
        """Say what could mislead the reader of one run's scores."""
        return []

    def metrics(self, config: Any) -> list[str] | None:
        """Return the metrics that such a run gives, if they are known before it is made."""
        return None

    def leading_metric(self, config: Any, typed: str | None) -> str | None:
        """Return the metric that leads a table. None leaves it to the first result."""
        return typed

    def usual_objective(self, base: Sequence[Override]) -> str:
        raise InputError("name the validation metric to search by, as sweep.objective=accuracy")

    def lower_is_better(self, metric: str, run: Run) -> bool | None:
        return self.reporter.lower_is_better(metric)

    def watched_metric(self, run: Run) -> str | None:
        """Return the metric of the run's curve that can stand in for an objective."""
        return None

    def check_objectives(self, names: Sequence[str], runs: Sequence[Run]) -> None:
        """Refuse, or warn of, an objective that cannot rank such runs."""

    def is_hardware(self, word: str) -> bool:
        """Say whether an override only says where runs are made."""
        return False

    def unused_settings(self, config: Any) -> dict[str, str]:
        """Return the reason for each key that acts on nothing in such a run."""
        return {}

    def count_parameters(self, run: Run) -> int | None:
        """Return the size of the run's model, if it can be known without training."""
        return None

    def test_noise(
        self, run: Run, metric: str | None, split: str
    ) -> tuple[int | None, float | None]:
        """Return the size of that split, `test` or `valid`, and how much two trainings differ on
        one example at the least, as a standard deviation. What is unknown is None."""
        return None, None

    def keep_comparable(self, runs: Sequence[Run]) -> list[list[Override]]:
        """Return more overrides for each row's run, where a default would make rows differ."""
        return [[] for _ in runs]

    def untrained_row(self, baseline: Run, column: str | None) -> Row | None:
        """Return a row that needs no run, and that any model should beat."""
        return None

    def text_of(self, run: Run, result: Result) -> Callable[[], Any] | None:
        """Return a function that reads what the reporter's examples need of a stored run."""
        return None

    def time(self, runs: Sequence[Run], split: str) -> list[Speed]:
        """Time finished runs side by side."""
        raise NotImplementedError

    def refuse_unused(self, varied: Iterable[str], runs: Sequence[Run]) -> None:
        """Refuse to vary what acts in none of the runs, which would seem not to matter."""
        unused = [self.unused_settings(run.config) for run in runs]
        for key in varied:
            if all(key in each for each in unused):
                raise InputError(f"varying {key} would change nothing, since {unused[0][key]}")
