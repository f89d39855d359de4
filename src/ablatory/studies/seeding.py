"""How many seeds each row needs, decided once from the first seeds' spread (Stein 1945).

Stopping on significance would breed false findings, and so would stopping as soon as an interval
happens to be narrow.
"""

from itertools import count, islice

from ablatory.analysis.comparisons import comparable, seeds_needed
from ablatory.analysis.families import families
from ablatory.analysis.table import Row, StudyTable


def more_seeds(seeds: list[int], most: int) -> list[int]:
    """Those that would bring `seeds` up to `most`."""
    return list(islice(count(max(seeds) + 1), max(0, most - len(seeds))))


def lacking_a_spread(table: StudyTable) -> set[str]:
    """Return the labels of the compared rows that have only one finished seed."""
    rows = (row for pair in _compared(table) for row in pair)
    return {row.label for row in rows if len(row.results) == 1 and not row.is_fixed}


def seeds_wanted(table: StudyTable, half_width: float, most: int) -> dict[str, int]:
    """Return by label how many seeds in all would narrow the row's intervals to `half_width`."""
    wanted, single = dict.fromkeys((row.label for row in table.rows), 0), lacking_a_spread(table)
    for pair in _compared(table):
        if single.isdisjoint(row.label for row in pair):
            needed = seeds_needed(pair, table.metric, half_width, most)
            wanted |= {row.label: max(needed, wanted[row.label]) for row in pair}
    # A seed's luck cancels between paired rows only if both have that seed.
    return {
        row.label: max(wanted[each.label] for each in family)
        for family in families(table.rows)
        for row in family
    }


def _compared(table: StudyTable) -> list[tuple[Row, Row]]:
    return [pair for pair in table.pairs if comparable(pair, table.metric)]
