"""The parts of a report's files that it is made again from, checked as they are read."""

from collections.abc import Callable
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ablatory.files import Json
from ablatory.reporting.layout import Layout, Replicate, Row
from ablatory.reporting.released import link_teachers, mark_added_seeds, spell_out_defaults

RunId = Annotated[str, Field(pattern=r"^\w+$")]
ReadReplicate = Callable[[str, int | None], Replicate]


class _Part(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True)


class _Missing(_Part):
    run: RunId
    seed: int | None
    error: str | None


class _Speed(_Part):
    batch_1_ms: float | None
    batch_1_p95_ms: float | None = None
    sentences_per_second: float | None
    hardware: str | None = None


class _Tuned(_Part):
    chosen: list[str]
    trials: int
    failed: int
    report: str


class _LowerRate(_Part):
    run: RunId
    seed: int
    lr: float
    valid: dict[str, float] | None


class _Row(_Part):
    label: str
    line: str = ""
    column: str | None = None
    levels: dict[str, str] = {}
    overrides: list[str]
    command: str | None
    runs: list[RunId]
    seeds: list[int | None]
    missing: list[_Missing]
    tuned: _Tuned | None = None
    speed: _Speed
    added_seeds: list[int] | None = None
    copies: int = 0
    lower_rate: _LowerRate | None = None

    def row(self, read: ReadReplicate) -> Row:
        finished = list(map(read, self.runs, self.seeds))
        missing = [Replicate(each.run, each.seed, error=each.error) for each in self.missing]
        for each in (*finished, *missing):
            each.is_added = each.seed in (self.added_seeds or [])
        rest = self.model_dump(exclude={"runs", "seeds", "missing", "added_seeds"})
        return Row(replicates=finished + missing, **rest)


class _Contrast(_Part):
    first: str
    second: str


class _Quoted(_Part):
    label: str
    column: str | None
    metrics: dict[str, int | float]


class Saved(_Part):
    name: str
    question: str | None
    command: str | None
    metric: str
    lengths: list[int] = []
    length_of: str = "source"
    half_width: float | None = None
    rows: Annotated[list[_Row], Field(min_length=1)]
    contrasts: list[_Contrast] = []
    quoted: list[_Quoted] = []
    steps: Json
    notes: list[str] = []

    @model_validator(mode="after")
    def _hangs_together(self) -> Self:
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

    def layout(self, read: ReadReplicate) -> Layout:
        layout = Layout(
            rows=[each.row(read) for each in self.rows],
            contrasts=[(each.first, each.second) for each in self.contrasts],
            **self.model_dump(exclude={"rows", "contrasts", "steps"}),
        )
        link_teachers(layout)
        if self.rows[0].added_seeds is None:  # the first release wrote it
            spell_out_defaults(layout)
            if self.half_width:
                mark_added_seeds(layout)
        return layout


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
