"""One table from what exists already: reports, stored runs, and other toolkits' outputs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ablatory.config.components import Component
from ablatory.config.schema import RunConfig
from ablatory.config.settings import validate
from ablatory.errors import InputError
from ablatory.metrics import Metric
from ablatory.metrics.measurement import Lines
from ablatory.pipeline.catalog import StoredRun
from ablatory.pipeline.planner import Planner
from ablatory.pipeline.record import HeldOut
from ablatory.reporting.layout import Layout, Replicate, Row
from ablatory.reporting.requests import rows_named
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
                if not each.config:
                    continue  # no run made it, and the table shows the gap
                metric = self._metric(layout.metric, self._config(each))
                if each.text is None:
                    raise InputError(
                        f"'{row.label}' was not scored in {layout.metric}, and the store does not "
                        f"have the outputs of run {each.id}"
                    )
                test, outputs = each.text()
                more = {layout.metric: metric(outputs, test.references, test.sources)}
                each.record = replace(each.record, measurements=each.record.measurements | more)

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
        return replace(row, label=f"{label} ({column})" if column else label, column=column)

    def _metric(self, name: str, config: RunConfig) -> Metric:
        """A class that a stored config names may be anyone's, so only packaged ones are taken."""
        conventions = self.planner.corpus(config)[1]
        component: Component | None = config.metrics.get(name)
        if component and not component.is_own:
            built: Metric = component.build(conventions)
            return built
        return metric_named(name, conventions, self.planner.composer)

    def _config(self, replicate: Replicate) -> RunConfig:
        usual = self.planner.composer.groups([])
        return validate(RunConfig, {x: usual[x] for x in SHARED_GROUPS} | (replicate.config or {}))


def joined(layouts: Sequence[Layout]) -> Layout:
    """The first one's settings, with everyone's rows. Rows of the same runs stand once."""
    by_runs: dict[frozenset[str], tuple[Layout, Row]] = {}
    for layout in layouts:
        for row in layout.rows:
            key = frozenset(
                [*(each.id for each in row.replicates), *[row.label] * (layout is layouts[0])]
            )
            if layout is layouts[0] or not any(key <= other for other in by_runs):
                by_runs[key] = layout, row
    taken, rows = Counter[str](), []
    for layout, row in by_runs.values():
        taken[row.label] += 1
        if layout is not layouts[0]:
            # It is no part of the first one's grid, and was timed at another sitting.
            row = replace(row, levels={}, speed=None)
        if taken[row.label] > 1:
            row = replace(
                row, label=f"{row.label} [{layout.name}]", line=f"{row.line} [{layout.name}]"
            )
        rows.append(
            replace(
                row,
                tuned=row.tuned
                and row.tuned | {"report": f"../{layout.name}/{row.tuned['report']}"},
            )
        )
    if len(named := {row.column for row in rows}) > 1 and None in named:
        raise InputError("a table with columns cannot be joined with rows that have none")
    question = layouts[0].question if len(layouts) == 1 else None
    return replace(layouts[0], rows=rows, question=question, half_width=None)


def with_baseline(layout: Layout, name: str | int) -> Layout:
    chosen = {row.label for row in rows_named(name, layout.rows)}
    columns = list(layout.columns)
    rows = sorted(layout.rows, key=lambda x: (columns.index(x.column), x.label not in chosen))
    return replace(layout, rows=rows)


def _first_run(layout: Layout) -> Replicate:
    rows = next(iter(layout.columns.values()))
    for each in (each for row in rows for each in row.replicates):
        if each.record and each.config:
            return each
    raise InputError("--system takes its references from a finished run; name one, or use `score`")
