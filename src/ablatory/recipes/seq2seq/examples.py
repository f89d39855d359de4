"""The test sentences on which two rows differ most."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import islice

import numpy as np

from ablatory.analysis.cells import Scale
from ablatory.analysis.comparisons import comparable
from ablatory.analysis.documents import Summary
from ablatory.analysis.table import Row, StudyTable
from ablatory.errors import InputError
from ablatory.files import Json, digest
from ablatory.measurement import Array
from ablatory.recipes.seq2seq.outputs import Text
from ablatory.reports.document import Block, Example, Heading, Paragraph, Pieces
from ablatory.text.words import WORD

NOISE = 1e-12


def pick_examples(table: StudyTable, count: int | None, earlier: list[Json]) -> list[Json]:
    """Up to `count` for each comparison. Those picked earlier serve where the text is gone.

    With no count, the earlier ones stay as they are, and no others are picked.
    """
    kept, found = {each["of"]: each["sentences"] for each in earlier}, []
    for first, second in table.pairs if count != 0 else []:
        if not comparable([first, second], table.metric):
            continue
        outputs = [[result.outputs for result in row.results] for row in (first, second)]
        key = digest([table.metric, first.results[0].test_set, outputs])
        picked = _pick(first, second, table, count) if count else None
        if sentences := kept.get(key, [])[:count] if picked is None else picked:
            named = {"of": key, "first": first.label, "second": second.label}
            found.append(named | {"sentences": sentences})
    return found


def differences(first: str, second: str) -> tuple[Pieces, Pieces]:
    """Return both texts in pieces, with the words that the other lacks marked."""
    words = [list(WORD.finditer(text)) for text in (first, second)]
    ours, theirs = ([word[0] for word in each] for each in words)
    changes = [
        x[1:] for x in SequenceMatcher(None, ours, theirs, False).get_opcodes() if x[0] != "equal"
    ]

    def pieces(side: int, text: str) -> Pieces:
        parts, done = [], 0
        for start, stop in (change[2 * side : 2 * side + 2] for change in changes):
            if start < stop:
                begin, end = words[side][start].start(), words[side][stop - 1].end()
                parts += [(text[done:begin], False), (text[begin:end], True)]
                done = end
        return [part for part in [*parts, (text[done:], False)] if part[0]]

    return pieces(0, first), pieces(1, second)


def _pick(first: Row, second: Row, table: StudyTable, count: int) -> list[Json] | None:
    """Pick the sentences that move Δ most, in turns for the second row and against it."""
    texts = [_texts(row, table.metric) for row in (first, second)]
    if not all(texts):
        return None
    influences = [
        np.array([x.measurements[table.metric].influences() for x in row.measured(table.metric)])
        for row in (first, second)
    ]
    shifts = influences[1].mean(0) - influences[0].mean(0)
    gains = -shifts if table.lower_is_better(table.metric) else shifts
    test = next(iter(texts[0].values())).test

    def describe(line: int) -> Json:
        one, other = (_typical(*side, line) for side in zip(texts, influences, strict=True))
        return {
            "line": line + 1,
            "shift": float(shifts[line]),
            "source": test.sources[line] if test.sources else None,
            "reference": test.references[0][line],
            "outputs": [one, other],
        }

    sides = []
    for ranking in (gains, -gains):
        lines = (int(at) for at in np.argsort(-ranking, kind="stable") if ranking[at] > NOISE)
        differing = (x for x in map(describe, lines) if x["outputs"][0] != x["outputs"][1])
        sides.append(list(islice(differing, count)))
    in_turns = sorted(
        ((rank, x) for side in sides for rank, x in enumerate(side)), key=lambda x: x[0]
    )
    return [sentence for _, sentence in in_turns[:count]]


def _texts(row: Row, metric: str) -> dict[int, Text]:
    """Return the text of each seed that still has it, by the seed's place in the row."""
    scored = [x for x in row.replicates if x.result and metric in x.result.measurements]
    try:
        return {place: each.text() for place, each in enumerate(scored) if each.text}
    except (InputError, OSError):  # the corpus has moved or changed, which spoils no number
        return {}


def _typical(texts: dict[int, Text], influences: Array, line: int) -> str:
    """The output of the seed that is nearest to its row's mean on this sentence."""
    distances = np.abs(influences[:, line] - influences[:, line].mean())
    return texts[min(texts, key=distances.__getitem__)].outputs[line]


def show_examples(results: Summary, examples: list[Json]) -> Iterator[Block]:
    if not examples:
        return
    scale = Scale.of(results, results["metric"])
    yield Heading("Examples")
    yield Paragraph(
        "The test lines that move Δ most in either direction, over all seeds. Each row shows its "
        "most typical seed. These are extremes, and no sample of the test set.",
        "note",
    )
    for pair in examples:
        yield Heading(f"{pair['second']} against {pair['first']}", level=3)
        for each in pair["sentences"]:
            context = [(x.capitalize(), each[x]) for x in ("source", "reference") if each[x]]
            outputs = zip(
                (pair["first"], pair["second"]), differences(*each["outputs"]), strict=True
            )
            about = f"Line {each['line']} moves Δ {scale.name} by {each['shift']:+.2g}."
            yield Example(about, context, list(outputs))
