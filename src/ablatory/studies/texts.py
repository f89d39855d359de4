"""The text behind a run's scores, which is in its corpus and in the store."""

from ablatory.config.schema import RunConfig
from ablatory.corpora.lines import read_lines
from ablatory.errors import InputError
from ablatory.files import digest
from ablatory.pipeline.catalog import StoredRun
from ablatory.pipeline.planner import Planner
from ablatory.pipeline.record import HeldOut, Record
from ablatory.reporting.layout import Text


class Texts:
    def __init__(self, planner: Planner) -> None:
        self.planner = planner
        self._tests: dict[int, HeldOut] = {}

    def test(self, config: RunConfig) -> HeldOut:
        split = self.planner.corpus(config)[0].test  # the planner keeps one of each
        if (key := id(split)) not in self._tests:
            self._tests[key] = HeldOut(split.sides()[0], split.references())
        return self._tests[key]

    def test_of(self, config: RunConfig, record: Record) -> HeldOut:
        if not record.was_scored_on(test := self.test(config)):
            raise InputError(
                f"the test set of data={config.data.name} is not the one that was scored"
            )
        return test

    def of(self, run: StoredRun, config: RunConfig, record: Record) -> Text:
        """The very text that `record` has scored."""
        outputs = list(read_lines(run.store.folder(run.steps["decode"]) / "test.txt"))
        if digest(outputs) != record.outputs:
            raise InputError(f"the store's outputs of run {run.id} are not those that were scored")
        return Text(self.test_of(config, record), outputs)
