"""The parts of a report's `results.json`, which is also what the Python functions return."""

from typing import Any, NotRequired

from typing_extensions import TypedDict  # pydantic checks no other before Python 3.12

SCREENING, CUMULATIVE = "screening", "cumulative"
SPLIT_NAMES = {"test": "test", "valid": "validation"}
NAMED_ROWS = "row"
"""What the factor is called whose levels are named rows."""


class Withheld(TypedDict):
    verdict: str
    reason: str


class Comparison(TypedDict):
    """The test of one difference. What was not tested is None."""

    delta: float | None
    interval: list[float] | None
    p: float | None
    p_adjusted: float | None
    significant: bool | None
    counts_seeds: bool | None
    paired: bool | None
    withheld: Withheld | None
    p_equivalent: float | None
    """The corrected p of the test against the study's margin."""
    equivalent: bool | None


class Spread(TypedDict):
    values: list[float]
    mean: float | None
    sd: float | None


class Score(Spread, Comparison):
    """One metric of one row, with its test against the baseline."""

    signature: str | None
    best: bool
    """Whether it is the best of its column, or cannot be told from that."""


class Speed(TypedDict, total=False):
    batch_1_ms: float
    batch_1_p95_ms: float
    sentences_per_second: float
    hardware: str
    batch_1_repeats_ms: list[float]
    batched_repeats: list[float]
    """Sentences a second, in each repeat."""
    speed_up: float | None
    speed_up_range: list[float] | None
    batched_speed_up: float | None
    batched_speed_up_range: list[float] | None


class Tuned(TypedDict):
    chosen: list[str]
    trials: int
    failed: int
    report: str
    at_edge: NotRequired[list[str]]


class LowerRate(TypedDict):
    """A second try of a row that collapsed."""

    run: str
    seed: int
    lr: float
    valid: dict[str, float] | None


class Missing(TypedDict):
    run: str
    seed: int | None
    error: str | None


class LengthRange(TypedDict):
    words: str
    sentences: int
    values: list[float]
    mean: float | None


class RowSummary(TypedDict):
    label: str
    line: str
    column: str | None
    group: str | None
    levels: dict[str, str]
    settings: dict[str, str]
    matched: str | None
    overrides: list[str]
    command: str | None
    runs: list[str]
    seeds: list[int | None]
    added_seeds: list[int | None]
    copies: int
    lower_rate: LowerRate | None
    failed: list[str]
    missing: list[Missing]
    valid: dict[str, float] | None
    valid_by_seed: list[dict[str, float]]
    tuned: Tuned | None
    outputs: dict[str, float] | None
    parameters: int | None
    trainable_parameters: NotRequired[int | None]
    """Only in a table in which some row has frozen weights."""
    epochs: float | None
    train_seconds: float | None
    speed: Speed
    metrics: dict[str, Score]
    by_length: list[LengthRange]


class Contrast(TypedDict):
    first: str
    second: str
    metrics: dict[str, Comparison]


class Quoted(TypedDict):
    label: str
    column: str | None
    metrics: dict[str, int | float]


class MainEffect(Comparison):
    column: str | None
    factor: str
    level: str
    against: str
    aliases: list[str]
    """The interactions of two or three factors that the design cannot tell from it."""


class InteractionTest(Comparison):
    """How much more one level gains at another factor's level than at that factor's first."""

    levels: list[str]


class Interaction(TypedDict):
    column: str | None
    factors: list[str]
    levels: list[list[str]]
    means: list[list[float]]
    excess: list[list[float]]
    tests: list[InteractionTest]


class Answer(TypedDict):
    row: str
    against: str | None
    column: str | None
    verdict: str
    text: str


class Wording(TypedDict):
    """What a recipe calls things."""

    example: str
    titles: dict[str, str]
    in_percent: list[str]


class Summary(TypedDict):
    """A study's numbers."""

    format: int
    recipe: str
    name: str
    question: str | None
    command: str | None
    metric: str
    lower_is_better: list[str]
    undirected: list[str]
    by_example: list[str]
    wording: Wording
    signatures: dict[str, str]
    warnings: list[str]
    own_warnings: list[str]
    notes: list[str]
    lengths: list[int]
    length_of: str
    half_width: float | None
    design: str | None
    margin: float | None
    layout: dict[str, Any]
    answer: str
    rows: list[RowSummary]
    contrasts: list[Contrast]
    quoted: list[Quoted]
    main_effects: list[MainEffect]
    interactions: list[Interaction]
    answers: list[Answer]
    report: NotRequired[str]
    steps: NotRequired[dict[str, list[str]]]


class Trial(TypedDict):
    number: int
    state: str
    params: dict[str, Any]
    value: float | None
    values: Any
    """A number for each objective; None unless the trial is complete."""
    repeats: int | None
    run: str | None
    overrides: list[str] | None
    reason: str | None
    updates: int | None
    planned_updates: int | None
    hardware: str | None
    curve: list[float]
    command: NotRequired[str | None]


class Goal(TypedDict):
    name: str
    direction: str


class Definition(TypedDict):
    """What must stay the same for a sweep's trials to compare."""

    space: list[dict[str, Any]]
    objectives: list[Goal]
    grid: bool
    runs: str


class Confirmation(TypedDict):
    metric: str
    seeds: list[int | None]
    runs: list[str]
    failed: list[str]
    valid: Spread
    test: Spread


class AboutSweep(TypedDict):
    recipe: NotRequired[str]
    name: str
    question: str | None
    command: str
    sampler: str
    pruner: str
    definition: Definition
    planned: int
    stopped: str | None
    steps: dict[str, list[str]]
    notes: NotRequired[list[str]]
    seeds: NotRequired[list[int]]
    """The seeds that a trial's value is averaged over, if there are several."""


class SweepSummary(AboutSweep):
    """A sweep's numbers."""

    format: int
    trials: list[Trial]
    best: Trial | None
    pareto: list[int]
    importances: dict[str, dict[str, float]] | None
    confirmed: Confirmation | None
    wording: Wording
    warnings: list[str]
    report: NotRequired[str]
