"""The blocks that a report's page is made of. Each format writes them in its own way."""

from dataclasses import dataclass, field

from ablatory.analysis.cells import Grid

Pieces = list[tuple[str, bool]]
"""A text in parts, each with whether it is marked."""


class Block:
    pass


@dataclass(frozen=True)
class Heading(Block):
    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph(Block):
    text: str
    kind: str = ""
    """The paragraph's style: `question`, `answer`, `note` or none."""


@dataclass(frozen=True)
class Bullets(Block):
    items: list[str]
    kinds: list[str] = field(default_factory=list)
    """For each item, what a page may colour it by."""


@dataclass(frozen=True)
class Folded(Block):
    """Blocks that a reader opens by their title."""

    title: str
    blocks: list[Block]


@dataclass(frozen=True)
class Links(Block):
    targets: dict[str, str]
    """The folders of other reports, by the text to show."""


@dataclass(frozen=True)
class Table(Block):
    grid: Grid
    words: int = 1
    """How many columns hold words, before the numbers begin."""


@dataclass(frozen=True)
class Figure(Block):
    name: str
    caption: str

    @property
    def file(self) -> str:
        return f"figures/{self.name}.svg"


@dataclass(frozen=True)
class Code(Block):
    lines: list[str]
    language: str


@dataclass(frozen=True)
class Example(Block):
    about: str
    context: list[tuple[str, str]]
    outputs: list[tuple[str, Pieces]]
