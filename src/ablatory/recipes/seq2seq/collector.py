"""One table from what exists already: reports, stored runs, and other toolkits' outputs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ablatory.analysis.table import Replicate, Row, StudyTable, full_label
from ablatory.config.components import Component
from ablatory.config.overrides import Override
from ablatory.config.schema import SHARED_GROUPS
from ablatory.engine.result import Result
from ablatory.engine.runs import StoredRun
from ablatory.engine.trust import hazards
from ablatory.errors import InputError
from ablatory.files import Json, digest
from ablatory.metrics import Metric
from ablatory.metrics.base import Lines
from ablatory.metrics.rouge import sentences
from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.recipes.seq2seq.metric_names import metric_named
from ablatory.recipes.seq2seq.outputs import HeldOut, Text, result_of, row_of
from ablatory.recipes.seq2seq.planner import Seq2SeqPlanner
from ablatory.text.lines import read_lines
from ablatory.text.reading.pairs import PairFiles
from ablatory.text.settings import POINT_TASKS


class Texts:
    def __init__(self, planner: Seq2SeqPlanner) -> None:
        self.planner = planner
        self._tests: dict[int, HeldOut] = {}

    def test(self, config: RunConfig) -> HeldOut:
        split = self.planner.corpus(config)[0].test  # the planner keeps one of each
        if (key := id(split)) not in self._tests:
            self._tests[key] = HeldOut(split.sides()[0], split.references())
        return self._tests[key]

    def test_of(self, config: RunConfig, result: Result) -> HeldOut:
        if not (test := self.test(config)).is_that_of(result):
            raise InputError(
                f"the test set of data={config.data.name} is not the one that was scored"
            )
        return test

    def of(self, run: StoredRun, config: RunConfig, result: Result) -> Text:
        """Return the test set and the outputs that `result` has scored."""
        outputs = list(read_lines(run.store.folder(run.steps["decode"]) / "test.txt"))
        if digest(outputs) != result.outputs:
            raise InputError(f"the store's outputs of run {run.id} are not those that were scored")
        return Text(self.test_of(config, result), outputs)


LINE = "Lead sentence"


def lead_row(config: RunConfig, column: str | None, texts: Texts) -> Row:
    """Score the source's first sentence as its summary, which a useful model must beat."""
    planner = texts.planner
    test, conventions = texts.test(config), planner.corpus(config)[1]
    outputs = ["".join(sentences(source)[:1]) for source in test.sources]
    with planner.own_code.importable():
        metrics = {name: metric.build(conventions) for name, metric in config.text_metrics.items()}
        result = result_of(outputs, test, metrics, conventions.task)
    only = Replicate(result.own_id, seed=None, result=result, text=lambda: Text(test, outputs))
    return Row(full_label(LINE, column), [only], column=column, line=LINE)


class ResultCollector:
    def __init__(self, planner: Seq2SeqPlanner, stored: Mapping[str, StoredRun]) -> None:
        """`stored` are runs that may stand in other stores, by id."""
        self.planner, self.stored, self.texts = planner, stored, Texts(planner)

    def find_texts(self, table: StudyTable) -> None:
        """Attach the text of the runs that the store still has."""
        for each in (each for row in table.rows for each in row.replicates):
            run = self.stored.get(each.id) or StoredRun(self.planner.store, each.id)
            if each.result and each.config and run.folder.is_dir():
                with suppress(InputError):
                    each.text = partial(self.texts.of, run, self._config(each), each.result)

    def measure(self, table: StudyTable) -> None:
        """Measure the leading metric for the runs that were not scored in it."""
        for row in table.rows:
            for each in row.replicates:
                if not each.result or table.metric in each.result.measurements:
                    continue
                if not each.config or not self._suits(table.metric, each.config["data"]["task"]):
                    continue  # the table shows the gap
                metric = self._metric(table.metric, self._config(each))
                if each.text is None:
                    raise InputError(
                        f"'{row.label}' was not scored in {table.metric}, and the store does not "
                        f"have the outputs of run {each.id}"
                    )
                test, outputs = each.text()
                more = {table.metric: metric(outputs, test.references, test.sources)}
                each.result = replace(each.result, measurements=each.result.measurements | more)

    def variant_of(self, row: Row) -> Json | None:
        """Return what its seeds share, as far as a report's folder tells."""
        for each in row.replicates:
            if each.result and each.config:
                run, config = each.result.saved_run(), self._config(each)
                own_code = {
                    x: code for x, code in run["code"].get("train", {}).items() if x != "ablatory"
                }
                corpus = [run["data"], run.get("vocabulary"), each.result.test_set]
                return config.variant() | {
                    "corpus": corpus,
                    "parent": config.trainer.init_from,
                    "own code": [own_code, run.get("unspelt")],
                }
        return None

    def test_text(self, table: StudyTable) -> HeldOut:
        first = _first_run(table)
        assert first.result
        return self.texts.test_of(self._config(first), first.result)

    def test_files(self, table: StudyTable) -> PairFiles | None:
        return self.planner.corpus(self._config(_first_run(table)))[0].test.files

    def system_row(self, label: str, seeds: Sequence[Lines], table: StudyTable) -> Row:
        """Return a row that is scored as the first is, and stands in its column."""
        first, test = _first_run(table), self.test_text(table)
        assert first.result
        config = self._config(first)
        names = [
            x
            for x in first.result.measurements
            if x in config.text_metrics or x not in config.metrics
        ]
        metrics = {name: self._metric(name, config) for name in names}
        row = row_of(label, seeds, test, metrics, config.data.task)
        column = table.rows[0].column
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
        needs = set(metric.get("needs", [])) - {"words", "device"}
        return needs <= {"points", task} and bool(needs) if task in POINT_TASKS else not needs

    def _config(self, replicate: Replicate) -> RunConfig:
        usual = self.planner.composer.groups([])
        return RunConfig.from_written(
            {x: usual[x] for x in SHARED_GROUPS} | (replicate.config or {})
        )


def _first_run(table: StudyTable) -> Replicate:
    rows = next(iter(table.columns.values()))
    for each in (each for row in rows for each in row.replicates):
        if each.result and each.config:
            return each
    raise InputError("--system takes its references from a finished run; name one, or use `score`")
