"""One table from what exists already: reports, stored runs, and other toolkits' outputs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ablatory.config.components import Component
from ablatory.config.overrides import Override
from ablatory.config.schema import POINT_TASKS, RunConfig
from ablatory.errors import InputError
from ablatory.files import Json
from ablatory.metrics import Metric
from ablatory.metrics.measurement import Lines
from ablatory.pipeline.catalog import StoredRun
from ablatory.pipeline.planner import Planner
from ablatory.pipeline.record import HeldOut
from ablatory.pipeline.trust import hazards
from ablatory.reporting.layout import Layout, Replicate, Row, full_label
from ablatory.studies.grouping import recipe
from ablatory.studies.metric_names import metric_named
from ablatory.studies.naming import SHARED_GROUPS
from ablatory.studies.texts import Texts


class Gathering:
    def __init__(self, planner: Planner, stored: Mapping[str, StoredRun]) -> None:
        """`stored` are runs that may stand in other stores, by id."""
        self.planner, self.stored, self.texts = planner, stored, Texts(planner)

    def find_texts(self, layout: Layout) -> None:
        """For the runs that the store still has."""
        for each in (each for row in layout.rows for each in row.replicates):
            run = self.stored.get(each.id) or StoredRun(self.planner.store, each.id)
            if each.record and each.config and run.folder.is_dir():
                with suppress(InputError):
                    each.text = partial(self.texts.of, run, self._config(each), each.record)

    def measure(self, layout: Layout) -> None:
        """The leading metric, for the runs that were not scored in it."""
        for row in layout.rows:
            for each in row.replicates:
                if not each.record or layout.metric in each.record.measurements:
                    continue
                if not each.config or not self._suits(layout.metric, each.config["data"]["task"]):
                    continue  # the table shows the gap
                metric = self._metric(layout.metric, self._config(each))
                if each.text is None:
                    raise InputError(
                        f"'{row.label}' was not scored in {layout.metric}, and the store does not "
                        f"have the outputs of run {each.id}"
                    )
                test, outputs = each.text()
                more = {layout.metric: metric(outputs, test.references, test.sources)}
                each.record = replace(each.record, measurements=each.record.measurements | more)

    def recipe_of(self, row: Row) -> Json | None:
        """What its seeds share, as far as a report's folder tells."""
        for each in row.replicates:
            if each.record and each.config:
                run, config = each.record.run, self._config(each)
                own_code = {
                    x: code for x, code in run["code"].get("train", {}).items() if x != "ablatory"
                }
                corpus = [run["data"], run.get("vocabulary"), each.record.test_set]
                return recipe(config) | {
                    "corpus": corpus,
                    "own code": [own_code, run.get("unspelt")],
                }
        return None

    def test_text(self, layout: Layout) -> HeldOut:
        first = _first_run(layout)
        assert first.record
        return self.texts.test_of(self._config(first), first.record)

    def system_row(self, label: str, seeds: Sequence[Lines], layout: Layout) -> Row:
        """Scored as the first row is, and in its column."""
        first, test = _first_run(layout), self.test_text(layout)
        assert first.record
        config = self._config(first)
        metrics = {name: self._metric(name, config) for name in first.record.measurements}
        row = Row.of_outputs(label, seeds, test, metrics, config.data.task)
        column = layout.rows[0].column
        return replace(row, label=full_label(label, column), column=column)

    def _metric(self, name: str, config: RunConfig) -> Metric:
        """A class that a stored config names may be anyone's, so only packaged ones are taken."""
        conventions = self.planner.corpus(config)[1]
        component: Component | None = config.metrics.get(name)
        if component and not hazards(component.identity()):
            built: Metric = component.build(conventions)
            return built
        return metric_named(name, conventions, self.planner.composer)

    def _suits(self, name: str, task: str) -> bool:
        if name not in (composer := self.planner.composer).options("metrics"):
            return False
        [metric, *_] = composer.groups([Override("metrics", [name])])["metrics"].values()
        needs = set(metric.get("needs", [])) - {"words"}
        return needs <= {"points", task} and bool(needs) if task in POINT_TASKS else not needs

    def _config(self, replicate: Replicate) -> RunConfig:
        usual = self.planner.composer.groups([])
        return RunConfig.from_written(
            {x: usual[x] for x in SHARED_GROUPS} | (replicate.config or {})
        )


def _first_run(layout: Layout) -> Replicate:
    rows = next(iter(layout.columns.values()))
    for each in (each for row in rows for each in row.replicates):
        if each.record and each.config:
            return each
    raise InputError("--system takes its references from a finished run; name one, or use `score`")
