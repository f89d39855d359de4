from itertools import islice, permutations

import numpy as np
import pytest
from builders import config_of, write_lines

from ablatory import InputError
from ablatory.metrics import Accuracy, Conventions, Coverage, TourGap, TourLength, Validity
from ablatory.text.corpus import open_files
from ablatory.text.points import solvers
from ablatory.text.points.generated import generated_split
from ablatory.text.points.lines import parse_points
from ablatory.text.points.tokens import PointTokens

SQUARE = "0 0 1 0 1 1 0 1 0.5 0.25"


def scores(task, outputs, answers, sources, *metrics):
    conventions = Conventions("none", False, task)
    return [metric(conventions)(outputs, [answers], sources).score for metric in metrics]


def test_held_karp_finds_what_trying_every_tour_does():
    instances = np.random.default_rng(0).random((20, 7, 2))
    tours = np.array([[0, *order, 0] for order in permutations(range(1, 7))])
    for points, tour in zip(instances, solvers.tsp(instances), strict=True):
        lengths = np.linalg.norm(np.diff(points[np.vstack([tour, tours])], axis=1), axis=-1).sum(1)
        assert lengths[0] == pytest.approx(lengths[1:].min())


def test_triangles_stand_in_the_order_of_their_incentres():
    assert solvers.delaunay(parse_points(SQUARE)[None]) == [[0, 3, 4, 0, 1, 4, 2, 3, 4, 1, 2, 4]]


@pytest.mark.parametrize(
    ("task", "file"), [("convex_hull", "convex_hull_5_test"), ("tsp", "tsp_10_test_exact")]
)
def test_the_solvers_agree_with_the_published_answers(task, file, real_data):
    pairs = islice(
        open_files([str(real_data("ptrnet") / f"{file}.txt")], config_of(f"data={task}").data), 300
    )
    sources, answers = zip(*pairs, strict=True)
    found = getattr(solvers, task)(np.array(list(map(parse_points, sources))))
    outputs = [" ".join(str(number + 1) for number in each) for each in found]
    assert scores(task, outputs, answers, sources, Accuracy, Validity) == [100, 100]
    assert task == "tsp" or outputs == list(answers)


@pytest.mark.parametrize(
    ("task", "answer", "output", "expected"),
    [
        ("convex_hull", "1 2 3 4 1", "3 2 1 4 3", [100, 100, 100]),
        ("convex_hull", "1 2 3 4 1", "1 2 3 1", [0, 50, 100]),
        ("convex_hull", "1 2 3 4 1", "1 3 2 4 1", [0, 0, 0]),
        ("convex_hull", "1 2 3 4 1", "1 2 9 1", [0, 0, 0]),
        ("convex_hull", "1 2 3 4 1", "", [0, 0, 0]),
        ("delaunay", "1 2 5 2 3 5", "5 3 2 1 2 5", [100, 100, 100]),
        ("delaunay", "1 2 5 2 3 5", "1 2 5 2 3", [0, 50, 0]),
    ],
)
def test_figures_are_compared_and_not_sequences(task, answer, output, expected):
    assert scores(task, [output], [answer], [SQUARE], Accuracy, Coverage, Validity) == expected


def test_a_tour_gains_nothing_by_leaving_cities_out():
    def judged(output):
        return scores("tsp", [output], ["1 2 3 4 1"], [SQUARE[:15]], TourLength, TourGap, Validity)

    assert judged("1 4 3 2 1") == [4, 0, 100]
    assert judged("1 3 1") == pytest.approx([2 + 8**0.5, 25 * (8**0.5 - 2), 0])


def test_generated_splits_share_no_instance_and_mix_their_sizes():
    train, valid = (list(generated_split("convex_hull", [4, 6], 50, x)) for x in ("train", "valid"))
    assert {len(parse_points(source)) for source, _ in train} == {4, 5, 6}
    assert (len(train), set(train) & set(valid)) == (50, set())


def test_points_beyond_the_unit_square_are_brought_into_it():
    tokens = PointTokens.up_to(9)
    assert tokens.encode(["10 -2 14 -2 12 0"]) == tokens.encode(["0 0 1 0 0.5 0.5"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0 0 1 0 1 output 1 2 1", "5 coordinates"),
        ("0 0 1 0 1 x output 1 2 3 1", "not a number"),
        ("0 0 1 0 1 nan output 1 2 3 1", "finite"),
        ("0 0 1 0 1 1", "`output`"),
        ("0 0 1 0 1 1 output 0 1 2 0", "from 1 to 3"),
        ("0 0 1 0 1 1 output 1 2 3", "where it starts"),
        ("0 0 1 0 1 1 output 1 2 1", "every city"),
        ("0 0 1 0 1 1 0 1 output 1 2 3 4 1", "data.max_length=5"),
    ],
)
def test_a_malformed_line_is_named(line, message):
    file = write_lines("tours.txt", ["0 0 1 0 1 1 output 1 2 3 1 ", "", line])
    with pytest.raises(InputError, match=f"tours.txt, line 3: .*{message}"):
        list(open_files([file], config_of("data=tsp", "data.points=3", "data.max_length=4").data))
