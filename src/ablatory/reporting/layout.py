"""What a table is made from: its rows, and each row's replicates."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, count
from typing import NamedTuple

from ablatory.config.schema import LOWER_IS_BETTER, POINT_TASKS
from ablatory.files import Json
from ablatory.metrics.measurement import Lines, Metric
from ablatory.metrics.output_faults import find_faults, harming
from ablatory.pipeline.record import HeldOut, Record


def full_label(line: str, column: str | None) -> str:
    return f"{line} ({column})" if column else line


class Text(NamedTuple):
    test: HeldOut
    outputs: Lines


@dataclass
class Replicate:
    """One seed of a row. With neither a record nor an error, it has not finished yet."""

    id: str
    seed: int | None
    config: Json | None = None
    record: Record | None = None
    error: str | None = None
    text: Callable[[], Text] | None = None
    """A report's folder keeps none, so only a run in the store or a file of outputs has it."""
    trainings: Sequence[str] = ()
    """The ids of the trainings that it rests on: its own, and its teacher's."""
    is_added: bool = False
    """Whether it was run because the spread of the row's other seeds asked for more."""


@dataclass
class Row:
    label: str
    """No other row of the table has it."""
    replicates: list[Replicate]
    overrides: list[str] = field(default_factory=list)
    command: str | None = None
    speed: Json | None = None
    tuned: Json | None = None
    """What its sweep chose."""
    column: str | None = None
    line: str = ""
    """The label without its column."""
    levels: dict[str, str] = field(default_factory=dict)
    """Its value of each factor."""
    lower_rate: Json | None = None
    """The `run`, `seed`, `lr` and `valid` scores of a second try after a collapse."""
    copies: int = 0
    """How many files of outputs were left out for repeating another."""

    def __post_init__(self) -> None:
        self.line = self.line or self.label
        distinct: dict[object, Replicate] = {}
        for each in self.replicates:
            distinct.setdefault(_evidence(each), each)
        self.copies += len(self.replicates) - len(distinct)
        self.replicates = list(distinct.values())

    @classmethod
    def of_outputs(
        cls,
        label: str,
        seeds: Sequence[Lines],
        test: HeldOut,
        metrics: Mapping[str, Metric],
        task: str,
    ) -> "Row":
        """For outputs that no run made."""
        replicates = []
        for seed, outputs in enumerate(seeds, 1):
            record = Record.of_outputs(outputs, test, metrics, task)
            if task not in POINT_TASKS:
                record = replace(record, faults=find_faults(outputs, test.references[0]))
            text = partial(Text, test, outputs)
            replicates.append(Replicate(record.own_id, seed, record=record, text=text))
        return cls(label, replicates)

    @property
    def records(self) -> list[Record]:
        return [each.record for each in self.replicates if each.record]

    @property
    def runs(self) -> list[Json]:
        """What its finished runs say of their training. Outputs from files have none."""
        return [record.run for record in self.records if record.run]

    def settings(self, group: str) -> Json:
        """That group of its config, if it has one."""
        return dict((self.replicates[0].config or {}).get(group, {}))

    @property
    def is_fixed(self) -> bool:
        """Whether its outputs owe nothing to chance, as the lead sentence's do not."""
        return [each.seed for each in self.replicates] == [None]

    def faults(self, metric: str) -> list[set[str]]:
        """Return for each seed the faults of its outputs that change that metric."""
        return [harming(x.faults, x.measurements[metric]) for x in self.measured(metric)]

    def measured(self, metric: str) -> list[Record]:
        return [record for record in self.records if metric in record.measurements]


def unused_line(line: str, column: str | None, rows: Sequence[Row]) -> str:
    """Return the line, with a number after it if one of the rows in that column has it."""
    taken = {row.line for row in rows if row.column == column}
    numbered = (f"{line} #{number}" for number in count(2))
    return next(each for each in chain([line], numbered) if each not in taken)


def _evidence(replicate: Replicate) -> object:
    """Return what tells a seed from a copy. Trainings may agree, but files that do are one."""
    if not replicate.record or replicate.record.run:
        return id(replicate)
    return tuple(x.statistics.tobytes() for x in replicate.record.measurements.values())


@dataclass
class Layout:
    name: str
    question: str | None
    metric: str
    """The one that leads the table."""
    rows: list[Row]
    """The first of each column is its baseline."""
    command: str | None = None
    lengths: list[int] = field(default_factory=list)
    """Where ranges of lengths end. Without any, they end at the quartiles."""
    contrasts: list[tuple[str, str]] = field(default_factory=list)
    """More pairs of labels to test, the second against the first."""
    quoted: list[Json] = field(default_factory=list)
    """Figures from elsewhere, each with a `label`, a `column` and `metrics`."""
    half_width: float | None = None
    """What the leading metric's intervals were asked to reach."""
    length_of: str = "source"
    notes: list[str] = field(default_factory=list)
    """The warnings of the command that made it, which its runs alone would not give."""

    @property
    def columns(self) -> dict[str | None, list[Row]]:
        grouped: dict[str | None, list[Row]] = {}
        for row in self.rows:
            grouped.setdefault(row.column, []).append(row)
        return grouped

    @property
    def pairs(self) -> list[tuple[Row, Row]]:
        """Each row after its baseline, and then the contrasts."""
        by_label = {row.label: row for row in self.rows}
        usual = [(baseline, row) for baseline, *rows in self.columns.values() for row in rows]
        return usual + [(by_label[first], by_label[second]) for first, second in self.contrasts]

    def lower_is_better(self, metric: str) -> bool:
        measured = (x.measurements[metric] for row in self.rows for x in row.measured(metric))
        return metric in LOWER_IS_BETTER or any(each.lower_is_better for each in measured)
