"""Exact answers, in the published order. Each takes (instances, points, 2), and counts from 0."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import ConvexHull, Delaunay

Instances = NDArray[np.float64]
TABLE_CELLS = 2**23


def convex_hull(instances: Instances) -> list[list[int]]:
    """Counter-clockwise from the lowest number, and back to it."""
    hulls = [ConvexHull(points).vertices.tolist() for points in instances]
    starts = [hull.index(min(hull)) for hull in hulls]
    return [hull[at:] + hull[: at + 1] for hull, at in zip(hulls, starts, strict=True)]


def delaunay(instances: Instances) -> list[list[int]]:
    """Each triangle in ascending order, and the triangles in the order of their incentres."""
    answers = []
    for points in instances:
        triangles = np.sort(Delaunay(points).simplices)
        corners = points[triangles]
        opposite = np.linalg.norm(corners[:, [1, 2, 0]] - corners[:, [2, 0, 1]], axis=-1)
        centres = (opposite[..., None] * corners).sum(1) / opposite.sum(1, keepdims=True)
        answers.append(triangles[np.lexsort(centres.T[::-1])].flatten().tolist())
    return answers


def tsp(instances: Instances) -> list[list[int]]:
    """The shortest tour, counter-clockwise from city 0 and back to it."""
    cities = instances.shape[1]
    at_once = max(1, TABLE_CELLS // (cities * 2 ** (cities - 1)))
    tours = np.concatenate(
        [_held_karp(instances[at : at + at_once]) for at in range(0, len(instances), at_once)]
    )
    x, y = np.take_along_axis(instances, tours[..., None], 1).T
    clockwise = (x[:-1] * y[1:] - x[1:] * y[:-1]).sum(0) < 0
    return list(np.where(clockwise[:, None], tours[:, ::-1], tours).tolist())


def _held_karp(instances: Instances) -> NDArray[np.int64]:
    count, others = len(instances), instances.shape[1] - 1
    apart = np.linalg.norm(instances[:, :, None] - instances[:, None], axis=-1).T
    home, between = apart[0, 1:], apart[1:, 1:]
    # shortest[visited, last]: from city 0 through a set of the others, for each instance.
    shortest = np.full((2**others, others, count), np.inf)
    shortest[1 << np.arange(others), np.arange(others)] = home
    sets = np.arange(2**others)
    for size in range(2, others + 1):
        of_size = sets[np.bitwise_count(sets) == size]
        for last in range(others):
            visited = of_size[of_size >> last & 1 == 1]
            shortest[visited, last] = (shortest[visited ^ 1 << last] + between[last]).min(1)

    tours, each = np.zeros((count, others + 2), np.int64), np.arange(count)
    left, onward = np.full(count, 2**others - 1), home.T
    for place in range(others, 0, -1):
        chosen = (shortest[left, :, each] + onward).argmin(1)
        tours[:, place], left, onward = chosen + 1, left ^ 1 << chosen, between[chosen, :, each]
    return tours
