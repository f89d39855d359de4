"""The parts of a report's files that it is made again from, checked as they are read."""

import re
from collections.abc import Callable
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ablatory.analysis.documents import LowerRate, Missing, Quoted, Tuned
from ablatory.analysis.layout import Layout
from ablatory.analysis.table import Replicate, Row, StudyTable
from ablatory.config.settings import validate
from ablatory.engine.runs import FIRST_RECIPE, packaged_recipe
from ablatory.files import Json

RunId = Annotated[str, Field(pattern=r"^\w+$")]
ReadReplicate = Callable[[str, int | None], Replicate]


class _Part(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True)


class _Speed(_Part):
    batch_1_ms: float | None
    batch_1_p95_ms: float | None = None
    sentences_per_second: float | None
    hardware: str | None = None
    batch_1_repeats_ms: list[float] = []
    batched_repeats: list[float] = []


class _Row(_Part):
    label: str
    line: str = ""
    column: str | None = None
    levels: dict[str, str] = {}
    overrides: list[str]
    command: str | None
    runs: list[RunId]
    seeds: list[int | None]
    missing: list[Missing]
    tuned: Tuned | None = None
    speed: _Speed
    added_seeds: list[int] | None = None
    copies: int = 0
    lower_rate: LowerRate | None = None
    group: str | None = None
    matched: str | None = None

    def row(self, read: ReadReplicate) -> Row:
        finished = list(map(read, self.runs, self.seeds))
        missing = [Replicate(x["run"], x["seed"], error=x["error"]) for x in self.missing]
        for each in (*finished, *missing):
            each.is_added = each.seed in (self.added_seeds or [])
        rest = self.model_dump(exclude={"runs", "seeds", "missing", "added_seeds"})
        return Row(replicates=finished + missing, **rest)


class _Contrast(_Part):
    first: str
    second: str


class Saved(_Part):
    recipe: str = FIRST_RECIPE
    name: str
    question: str | None
    command: str | None
    metric: str
    lengths: list[int] = []
    length_of: str = "source"
    half_width: float | None = None
    design: str | None = None
    margin: float | None = None
    layout: Json = {}
    rows: Annotated[list[_Row], Field(min_length=1)]
    contrasts: list[_Contrast] = []
    quoted: list[Quoted] = []
    steps: dict[str, list[str]]
    lower_is_better: list[str] = []
    undirected: list[str] = []
    signatures: dict[str, str] = {}
    own_warnings: list[str] = []
    notes: list[str] = []

    @model_validator(mode="after")
    def _hangs_together(self) -> Self:
        if any(not re.fullmatch(r"\w+", x["run"]) for row in self.rows for x in row.missing):
            raise ValueError("a run's id is no plain word")
        labels = {row.label for row in self.rows}
        if any(
            len(row.runs) != len(row.seeds) or not (row.runs or row.missing) for row in self.rows
        ):
            raise ValueError("a row's runs do not match its seeds")
        if len(labels) < len(self.rows):
            raise ValueError("two rows have one label")
        if any(x.speed.batch_1_ms and None in x.speed.model_dump().values() for x in self.rows):
            raise ValueError("a row's speed is incomplete")
        if any(not labels >= {each.first, each.second} for each in self.contrasts):
            raise ValueError("a contrast names no row")
        return self

    def table(self, read: ReadReplicate) -> StudyTable:
        table = StudyTable(
            rows=[each.row(read) for each in self.rows],
            contrasts=[(each.first, each.second) for each in self.contrasts],
            layout=validate(Layout, self.layout, "layout"),
            **self.model_dump(
                exclude={
                    "layout",
                    "rows",
                    "contrasts",
                    "steps",
                    "lower_is_better",
                    "undirected",
                    "signatures",
                    "own_warnings",
                }
            ),
        )
        if self.recipe != FIRST_RECIPE:  # whose metrics say their own directions
            directed = self.signatures.keys() - self.undirected
            table.directions = {name: name in self.lower_is_better for name in directed}
        if not packaged_recipe(self.recipe):
            table.notes = list(dict.fromkeys([*self.own_warnings, *table.notes]))
        table.reporter.complete(table, is_first_release=self.rows[0].added_seeds is None)
        return table


class _Sentence(_Part):
    line: int
    shift: float
    source: str | None
    reference: str | None
    outputs: Annotated[list[str], Field(min_length=2, max_length=2)]


class _Pair(_Part):
    of: str
    first: str
    second: str
    sentences: list[_Sentence]


class SavedExamples(_Part):
    examples: list[_Pair]
