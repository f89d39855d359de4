"""Which rows share a trained model, and so share each seed's luck."""

from collections import Counter
from collections.abc import Sequence

from ablatory.analysis.table import Row
from ablatory.engine.result import Result
from ablatory.files import digest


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
