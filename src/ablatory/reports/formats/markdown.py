"""`report.md`, as GitHub shows it."""

import html
import re
from collections.abc import Iterable
from urllib.parse import quote

from ablatory.analysis.cells import Grid, GroupName
from ablatory.reports import document
from ablatory.reports.document import Pieces

# Marks that can open no markup where they stand are left alone, so that the source reads well.
MARKUP = re.compile(
    r"""  [\\`|&$~]
        | <(?![ \d])
        | \](?=[(\[:])
        | (?<![ ])\* | \*(?![ ]|$)
        | (?<![^\W_])_ | _(?![^\W_])
        | ^[#>] | ^[-+](?=[ ]) | (?<=[ ])[#](?=[#]*$)
    """,
    re.VERBOSE,
)
LIST_NUMBER = re.compile(r"^(\d+)([.)] )")


def render(blocks: Iterable[document.Block]) -> str:
    return "\n\n".join(map(_write, blocks)) + "\n"


def table(grid: Grid, words: int = 1) -> str:
    def cell(text: str) -> str:
        stars = "**" if getattr(text, "best", False) else "*" * isinstance(text, GroupName)
        return f"{stars}{escape(text)}{stars}"

    lines = ["| " + " | ".join(map(cell, row)) + " |" for row in grid]
    lines.insert(1, "|" + ":--|" * words + "--:|" * (len(grid[0]) - words))
    return "\n".join(lines)


def escape(text: str) -> str:
    escaped = MARKUP.sub(lambda found: "\\" + found[0], " ".join(text.split()))
    return LIST_NUMBER.sub(r"\1\\\2", escaped)


def _write(block: document.Block) -> str:
    match block:
        case document.Heading(text, level):
            return f"{'#' * level} {escape(text)}"
        case document.Paragraph(text):
            return escape(text)
        case document.Bullets(items):
            return "\n".join(f"- {escape(item)}" for item in items)
        case document.Folded(title, blocks):
            summary = html.escape(" ".join(title.split()))
            return f"<details>\n<summary>{summary}</summary>\n\n{render(blocks)}\n</details>"
        case document.Links(targets):
            return "\n".join(
                f"- [{_spelt_out(text)}]({quote(folder)}/report.md)"
                for text, folder in targets.items()
            )
        case document.Table(grid, words):
            return table(grid, words)
        case document.Figure(name, caption):
            return f"![{name}]({block.file})\n\n{escape(caption)}"
        case document.Code(lines, language):
            text = "\n".join(lines).strip()
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            return f"{fence}{language}\n{text}\n{fence}"
        case document.Example(about, context, outputs):
            known = (f"- {name}: {_spelt_out(text)}" for name, text in context)
            labels = " | ".join(escape(label) for label, _ in outputs)
            texts = " | ".join(_marked(pieces) for _, pieces in outputs)
            return "\n".join(
                [escape(about), "", *known, "", f"| {labels} |", "|:--|:--|", f"| {texts} |"]
            )
    raise TypeError(f"{block} is no block of a page")


def _marked(pieces: Pieces) -> str:
    """Asterisks would not take effect between Chinese characters."""
    return "".join(f"<b>{_spelt_out(x)}</b>" if marked else _spelt_out(x) for x, marked in pieces)


def _spelt_out(text: str) -> str:
    """Escape every mark of Markdown, whatever stands around it."""
    return re.sub(r"[\\`|&$~<\[\]*_]", r"\\\g<0>", re.sub(r"\s", " ", text))
