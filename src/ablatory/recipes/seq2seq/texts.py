"""The text behind a run's scores, which is in its corpus and in the store."""

from ablatory.analysis.table import Replicate, Row, full_label
from ablatory.engine.result import Result
from ablatory.engine.runs import StoredRun
from ablatory.errors import InputError
from ablatory.files import digest
from ablatory.metrics.rouge import sentences
from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.recipes.seq2seq.outputs import HeldOut, Text, result_of
from ablatory.recipes.seq2seq.planner import Seq2SeqPlanner
from ablatory.text.lines import read_lines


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
        """The very text that `result` has scored."""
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
        metrics = {name: metric.build(conventions) for name, metric in config.metrics.items()}
        result = result_of(outputs, test, metrics, conventions.task)
    only = Replicate(result.own_id, seed=None, result=result, text=lambda: Text(test, outputs))
    return Row(full_label(LINE, column), [only], column=column, line=LINE)
