"""Which rows need another seed. Stopping on significance would breed false findings, so only the
width of an interval decides."""

from itertools import count, islice

from ablatory.reporting.comparisons import comparable, compare_pairs, half_width
from ablatory.reporting.layout import Layout


def more_seeds(seeds: list[int], most: int) -> list[int]:
    """Those that would bring `seeds` up to `most`."""
    return list(islice(count(max(seeds) + 1), max(0, most - len(seeds))))


def too_uncertain(layout: Layout) -> set[str]:
    """The labels on both sides of each interval that is too wide, or rests on one seed."""
    if layout.half_width is None:
        return set()
    pairs = [pair for pair in layout.pairs if comparable(pair, layout.metric)]
    return {
        row.label
        for pair, cell in zip(pairs, compare_pairs(pairs, layout.metric), strict=True)
        if not cell["counts_seeds"] or half_width(cell) > layout.half_width
        for row in pair
    }
