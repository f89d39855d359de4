"""Answers about sets of points, compared as figures and not as sequences."""

from abc import abstractmethod
from collections.abc import Sequence
from itertools import combinations, pairwise

import numpy as np

from ablatory.errors import InputError
from ablatory.measurement import Measurement, mean
from ablatory.metrics.base import Lines, Metric, References
from ablatory.text.points.lines import Points, parse_numbers, parse_points

Numbers = list[int]


class _OnPoints(Metric):
    """The mean over instances. An output that names a point that is not there counts as empty."""

    @abstractmethod
    def instance(self, points: Points, output: Numbers, answer: Numbers) -> float: ...

    def measure(self, hypotheses: Lines, references: References) -> Measurement:
        raise InputError(f"{type(self).__name__} needs the points that the outputs are about")

    def measure_with_sources(
        self, hypotheses: Lines, references: References, sources: Lines
    ) -> Measurement:
        values = []
        for points, *texts in zip(
            map(parse_points, sources), hypotheses, references[0], strict=True
        ):
            output, answer = (parse_numbers(text or "", len(points)) or [] for text in texts)
            values.append((self.instance(points, output, answer), 1))
        signature = f"mean:{type(self).__name__}|task:{self.conventions.task}"
        return Measurement(np.array(values, dtype=float), mean, signature)


class Accuracy(_OnPoints):
    """The share of outputs that are the reference's triangles, or its polygon from any start."""

    def instance(self, points: Points, output: Numbers, answer: Numbers) -> float:
        if self.conventions.task == "delaunay":
            return 100.0 * (_triangles(output) == _triangles(answer))
        return 100.0 * (_edges(output) == _edges(answer))


class Coverage(_OnPoints):
    """The share of the true triangles found, or of the hull's area within a simple polygon."""

    def instance(self, points: Points, output: Numbers, answer: Numbers) -> float:
        if self.conventions.task == "delaunay":
            return 100 * len(_triangles(output) & _triangles(answer)) / len(_triangles(answer))
        if not _is_simple(points, _ring(output)):
            return 0.0
        return 100 * _area(points[_ring(output)]) / (_area(points[_ring(answer)]) or 1)


class Validity(_OnPoints):
    """The share of outputs that are a whole tour, a simple polygon, or whole triangles."""

    def instance(self, points: Points, output: Numbers, answer: Numbers) -> float:
        if self.conventions.task == "tsp":
            return 100.0 * (sorted(_ring(output)) == list(range(len(points))))
        if self.conventions.task == "delaunay":
            return 100.0 * ({len(corners) for corners in _triangles(output)} == {3})
        return 100.0 * _is_simple(points, _ring(output))


class TourLength(_OnPoints):
    """A faulty tour is completed first, or leaving cities out would look like a gain."""

    lower_is_better = True

    def instance(self, points: Points, output: Numbers, answer: Numbers) -> float:
        return _length(points, output)


class TourGap(_OnPoints):
    """By how many percent the completed tour is longer than the reference's."""

    lower_is_better = True

    def instance(self, points: Points, output: Numbers, answer: Numbers) -> float:
        return 100 * (_length(points, output) / (_length(points, answer) or 1) - 1)


def _length(points: Points, tour: Numbers) -> float:
    """Return the tour's length, without second visits and with missing cities at the end."""
    stops = points[list(dict.fromkeys([*tour, *range(len(points))]))]
    return float(np.linalg.norm(stops - np.roll(stops, 1, 0), axis=1).sum())


def _ring(numbers: Numbers) -> Numbers:
    return numbers[:-1] if len(numbers) > 1 and numbers[0] == numbers[-1] else numbers


def _edges(numbers: Numbers) -> list[Numbers]:
    ring = _ring(numbers)
    return sorted(map(sorted, pairwise([*ring, *ring[:1]])))


def _triangles(numbers: Numbers) -> set[frozenset[int]]:
    return {frozenset(numbers[at : at + 3]) for at in range(0, len(numbers), 3)}


def _area(corners: Points) -> float:
    (x, y), (next_x, next_y) = corners.T, np.roll(corners, -1, 0).T
    return abs(float((x * next_y - next_x * y).sum())) / 2


def _is_simple(points: Points, ring: Numbers) -> bool:
    if len(ring) < 3 or len(set(ring)) < len(ring):
        return False
    corners = [complex(*point) for point in points[[*ring, ring[0]]].tolist()]
    return not any(
        _straddles(first, second) and _straddles(second, first)
        for first, second in combinations(pairwise(corners), 2)
    )


def _straddles(edge: Sequence[complex], line: Sequence[complex]) -> bool:
    sides = [((end - line[0]) * (line[1] - line[0]).conjugate()).imag for end in edge]
    return sides[0] * sides[1] < 0
