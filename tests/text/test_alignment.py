from pathlib import Path

import numpy as np
import pytest
from builders import write_lines, write_pairs
from hypothesis import given
from hypothesis import strategies as st

from ablatory import InputError
from ablatory.text.aligner import Aligner
from ablatory.text.fertility import digest_links, fertilities, pick_pieces
from ablatory.text.key_index import ABSENT, KeyIndex
from ablatory.text.parallel import Split
from ablatory.text.tokenizer import Tokenizer


def test_words_beat_the_diagonal_and_the_diagonal_settles_ties():
    draws = np.random.default_rng(0)
    sources = [draws.permutation(30)[:4] for _ in range(400)]
    aligner = Aligner(sources, [source[[1, 0, 2, 2, 3]] + 100 for source in sources])
    found = aligner.align(
        [[1, 2, 3, 4], [7, 7], [50, 51], [], [1]],
        [[102, 101, 103, 103, 104], [107, 107], [8, 9], [101], []],
    )
    assert [each.tolist() for each in found] == [[1, 0, 2, 2, 3], [0, 1], [0, 1], [-1], []]


def test_a_null_word_takes_what_nothing_explains():
    sources = [np.random.default_rng(seed).permutation(40)[:4] for seed in range(300)]
    targets = [[*(source + 100), 999] for source in sources]
    assert Aligner(sources, targets, null=0.3).align(sources[:1], targets[:1])[0].tolist() == [
        0,
        1,
        2,
        3,
        -1,
    ]


@given(st.sets(st.integers(0, 2**62), min_size=1), st.lists(st.integers(0, 2**62)))
def test_the_index_finds_what_a_dictionary_does(keys, others):
    places, wanted = {key: at for at, key in enumerate(keys)}, [*others, *keys]
    found = KeyIndex(np.array(list(keys))).positions(np.array(wanted))
    assert found.tolist() == [places.get(key, ABSENT) for key in wanted]


def test_links_between_words_become_fertilities_of_pieces():
    picks = pick_pieces(
        [(1, 0), (0, 2), (1, 2)], source_words=[0, 1, 1, 2], target_words=[0, 0, 1, 2]
    )
    assert picks == [1, 2, 1, 0]
    assert fertilities(picks, 4) == [1, 2, 1, 0, 1]


WORDS = st.lists(st.integers(1, 3), min_size=1, max_size=5).map(
    lambda pieces: [word for word, count in enumerate(pieces) for _ in range(count)]
)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4))), WORDS, WORDS)
def test_fertilities_sum_to_the_target_length(links, source, target):
    found = fertilities(pick_pieces(links, source, target), len(source))
    assert (len(found), sum(found)) == (len(source) + 1, len(target) + 1)


@pytest.mark.parametrize("kind", ["bpe", "char", "word"])
def test_pieces_know_their_words(kind):
    tokenizer = Tokenizer.train(["the cat sat", "a cat"], kind, 18)
    assert set(tokenizer.word_numbers(tokenizer.encode(["the 猫 cat"])[0][:-1])) == {0, 1, 2}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["0-0"], "line 2 is missing: .* has 2 pairs"),
        (["0-0", "", "0-0"], "line 3 is one too many"),
        (["1-0", "0-0 0-2"], "line 2: 0-2 is out of range"),
        (["0:0", ""], "line 1: '0:0' is not a link"),
    ],
)
def test_a_bad_file_of_links_names_its_line(lines, message):
    split = Split.from_files([Path(write_pairs("pairs", [("a b", "c"), ("d", "e f")]))])
    with pytest.raises(InputError, match=message):
        digest_links(Path(write_lines("links", lines)), split)
