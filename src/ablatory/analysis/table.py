"""What a table is made from: its rows, and each row's replicates."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count
from typing import Any

from ablatory.analysis.documents import SCREENING, LowerRate, Quoted, Speed, Tuned
from ablatory.analysis.layout import Layout
from ablatory.analysis.reporter import Reporter, reporter_of
from ablatory.engine.result import Result
from ablatory.engine.runs import FIRST_RECIPE
from ablatory.errors import InputError
from ablatory.files import Json, digest


def full_label(line: str, column: str | None) -> str:
    return f"{line} ({column})" if column else line


@dataclass
class Replicate:
    """One seed of a row. With neither a result nor an error, it has not finished yet."""

    id: str
    seed: int | None
    config: Json | None = None
    result: Result | None = None
    error: str | None = None
    text: Callable[[], Any] | None = None
    """Reads the outputs' text. Only a run in the store or a file of outputs has it."""
    trainings: Sequence[str] = ()
    """The ids of the trainings that it rests on: its own, and any other run's."""
    is_added: bool = False
    """Whether it was run because the spread of the row's other seeds asked for more."""


@dataclass
class Row:
    label: str
    """No other row of the table has it."""
    replicates: list[Replicate]
    overrides: list[str] = field(default_factory=list)
    command: str | None = None
    speed: Speed | None = None
    tuned: Tuned | None = None
    """What its sweep chose."""
    column: str | None = None
    line: str = ""
    """The label without its column."""
    levels: dict[str, str] = field(default_factory=dict)
    """Its value of each factor."""
    lower_rate: LowerRate | None = None
    copies: int = 0
    """How many files of outputs were left out for repeating another."""
    group: str | None = None
    matched: str | None = None
    """The override that was solved for the baseline's number of parameters."""

    def __post_init__(self) -> None:
        self.line = self.line or self.label
        distinct: dict[object, Replicate] = {}
        for each in self.replicates:
            distinct.setdefault(_evidence(each), each)
        self.copies += len(self.replicates) - len(distinct)
        self.replicates = list(distinct.values())

    @property
    def results(self) -> list[Result]:
        return [each.result for each in self.replicates if each.result]

    @property
    def runs(self) -> list[Result]:
        """The results that runs made, without those of files of outputs."""
        return [result for result in self.results if result.provenance]

    def settings(self, group: str) -> Json:
        """Return that group of its config, if it has one."""
        return dict((self.replicates[0].config or {}).get(group, {}))

    @property
    def is_fixed(self) -> bool:
        """Whether its outputs owe nothing to chance, as a rule's do not."""
        return [each.seed for each in self.replicates] == [None]

    def measured(self, metric: str) -> list[Result]:
        return [result for result in self.results if metric in result.measurements]


def unused_line(line: str, column: str | None, rows: Sequence[Row]) -> str:
    """Return the line, with a number after it if one of the rows in that column has it."""
    taken = {row.line for row in rows if row.column == column}
    numbered = (f"{line} #{number}" for number in count(2))
    return next(each for each in chain([line], numbered) if each not in taken)


def _evidence(replicate: Replicate) -> object:
    """Return what tells a seed from a copy. Trainings may agree, but files that do are one."""
    if not replicate.result or replicate.result.provenance:
        return id(replicate)
    return tuple(x.statistics.tobytes() for x in replicate.result.measurements.values())


@dataclass
class StudyTable:
    name: str
    question: str | None
    metric: str
    """The metric that leads the table."""
    rows: list[Row]
    """The first of each column is its baseline."""
    command: str | None = None
    lengths: list[int] = field(default_factory=list)
    """Where ranges of lengths end. Without any, they end at the quartiles."""
    contrasts: list[tuple[str, str]] = field(default_factory=list)
    """More pairs of labels to test, the second against the first."""
    quoted: list[Quoted] = field(default_factory=list)
    half_width: float | None = None
    """What the leading metric's intervals were asked to reach."""
    length_of: str = "source"
    notes: list[str] = field(default_factory=list)
    """The warnings of the command that made it, which its runs alone would not give."""
    recipe: str = FIRST_RECIPE
    own_reporter: Reporter | None = None
    """The reporter of a user's recipe, while its code is at hand."""
    directions: dict[str, bool] = field(default_factory=dict)
    """Whether lower is better, for the metrics of which the user has said so."""
    design: str | None = None
    margin: float | None = None
    """A difference in the leading metric that is shown to be smaller counts as none."""
    layout: Layout = field(default_factory=Layout)

    @property
    def reporter(self) -> Reporter:
        return self.own_reporter or reporter_of(self.recipe)

    @property
    def columns(self) -> dict[str | None, list[Row]]:
        grouped: dict[str | None, list[Row]] = {}
        for row in self.rows:
            grouped.setdefault(row.column, []).append(row)
        return grouped

    @property
    def pairs(self) -> list[tuple[Row, Row]]:
        """Each row after its baseline, and then the contrasts. A screening has no baseline."""
        by_label = {row.label: row for row in self.rows}
        usual = [(baseline, row) for baseline, *rows in self.columns.values() for row in rows]
        usual = [] if self.design == SCREENING else usual
        return usual + [(by_label[first], by_label[second]) for first, second in self.contrasts]

    def lower_is_better(self, metric: str) -> bool | None:
        """Give the metric's direction; None if neither the user, the metric nor its name has."""
        if metric in self.directions:
            return self.directions[metric]
        own = {
            x.measurements[metric].lower_is_better
            for row in self.rows
            for x in row.measured(metric)
        }
        by_name = self.reporter.lower_is_better(metric)
        return True if True in own or by_name else False if False in own else by_name

    def on_its_split(self) -> "StudyTable":
        """Return the table with the validation scores in place of the test's, if it asks so."""
        if self.layout.split == "test":
            return self
        by_example = all(x.valid_measurements for row in self.rows for x in row.runs)

        def moved(each: Replicate) -> Replicate:
            return replace(
                each, result=each.result and each.result.validated(by_example), text=None
            )

        trained = (row for row in self.rows if row.runs or not row.results)
        rows = [replace(row, replicates=list(map(moved, row.replicates))) for row in trained]
        if not rows:
            raise InputError("report.split=valid needs runs; files of outputs have one split")
        runs = [run for row in rows for run in row.runs]
        if runs and not any(run.measurements for run in runs):
            raise InputError(
                'report.split=valid finds no validation scores; return them under "valid", '
                "or set report.split=test"
            )
        kept = [pair for pair in self.contrasts if {*pair} <= {row.label for row in rows}]
        directions = {
            name: is_lower
            for name in {name for row in rows for x in row.results for name in x.measurements}
            if (is_lower := self.lower_is_better(name)) is not None
        }
        return replace(self, rows=rows, contrasts=kept, quoted=[], directions=directions)

    def faults(self, row: Row, metric: str) -> list[set[str]]:
        """Return for each seed the faults of its outputs that change that metric."""
        return [self.reporter.harmful_faults(each, metric) for each in row.measured(metric)]


def families(rows: Sequence[Row]) -> list[list[Row]]:
    """Group the rows, joining two wherever their runs of one seed rest on the same training."""
    groups: list[tuple[set[tuple[int | None, str]], list[Row]]] = []
    for row in rows:
        trainings, members = _trainings(row), [row]
        for group in [each for each in groups if not trainings.isdisjoint(each[0])]:
            groups = [each for each in groups if each is not group]
            trainings, members = trainings | group[0], group[1] + members
        groups.append((trainings, members))
    return [members for _, members in groups]


def _trainings(row: Row) -> set[tuple[int | None, str]]:
    """Return each seed's trainings, without any that serves several, as a shared parent does."""
    found = {
        (each.seed, training)
        for each in row.replicates
        if each.result
        for training in (*each.trainings, training_of(each.result))
        if training
    }
    uses = Counter(training for _, training in found)
    return {(seed, training) for seed, training in found if uses[training] == 1}


def training_of(result: Result) -> str | None:
    """Name a training by its curve up to the first validation, which fine-tuning keeps."""
    start = []
    for point in result.curve:
        start.append({key: value for key, value in point.items() if key != "seconds"})
        if "valid/loss" in point:
            return digest(start) if point["update"] else None
    return None
