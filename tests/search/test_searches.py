from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from builders import TOY_MODEL, config_of, options, small_model

from ablatory.recipes.seq2seq.contract.subject import Subject, sentences
from ablatory.search import Beam, Greedy, translate
from ablatory.text.symbols import BOS, EOS, PAD, UNK

SOURCES = sentences(3, 9, 1, 6, 6, 12, 2)
WORDS = (UNK, 4, 5)


@dataclass
class Prefixes:
    rows: list

    def select(self, rows):
        return Prefixes([self.rows[row] for row in rows])


class Table:
    """A decoder whose probabilities are an arbitrary function of the source and the prefix."""

    tally = Counter()

    def logits(self, prefix):
        return 2 * torch.randn(6, generator=torch.Generator().manual_seed(hash(prefix) % 2**31))

    def start(self, source):
        return Prefixes([(int(row[0]),) for row in source])

    def step(self, tokens, state):
        state.rows = [(*row, int(token)) for row, token in zip(state.rows, tokens, strict=True)]
        return torch.stack([self.logits(row) for row in state.rows])

    def best(self, key, limit, penalty):
        def score(words):
            steps = enumerate([*words, EOS])
            total = sum(self.logits((key, BOS, *words[:i])).log_softmax(0)[w] for i, w in steps)
            return total / (len(words) + 1) ** penalty

        return list(max((w for n in range(limit + 1) for w in product(WORDS, repeat=n)), key=score))


TABLE = SimpleNamespace(encoder=lambda x: x, decoder_as=lambda _: Table(), decoder=Table)
KEYS = torch.tensor([[key, EOS, PAD] if key % 2 else [key, 4, EOS] for key in range(4, 24)])


@pytest.mark.parametrize("penalty", [0.0, 0.6, 1.0, 2.0])
def test_a_beam_wider_than_the_vocabulary_is_exhaustive(penalty):
    expected = [Table().best(int(row[0]), 3 if row[0] % 2 else 4, penalty) for row in KEYS]
    assert Beam(200, penalty, max_ratio=1, max_extra=2)(TABLE, KEYS, 50) == expected
    assert Greedy(max_ratio=1, max_extra=2)(TABLE, KEYS, 50) != expected


@pytest.mark.parametrize("penalty", [0.0, 1.0])
def test_a_beam_of_one_is_greedy(penalty):
    beam, greedy, model = Beam(1, penalty, 2, 5), Greedy(2, 5), small_model()
    assert beam(TABLE, KEYS, 50) == greedy(TABLE, KEYS, 50)
    assert translate(model, beam, SOURCES, 50, 99) == translate(model, greedy, SOURCES, 50, 99)


PAIRINGS = [
    *(f"search={x} positions={y}" for x in ("greedy", "beam") for y in options("positions")),
    *(
        f"search=argmax decoder={x}"
        for x in "nat_ctc nat_end nat_fertility nat_length cmlm".split()
    ),
    *(f"search={x} decoder=nat_dag" for x in ("lookahead", "viterbi search.length_penalty=3")),
    *(
        f"search={x} decoder=diffusion search.block={y}"
        for x in ("denoise", "threshold")
        for y in (0, 2)
    ),
    *(f"search={x}" for x in ("sample", "mbr", "speculative")),
    *(f"search=beam decoder={x}" for x in ("lstm", "gru", "cnn", "pointer_generator")),
    "search=beam decoder=rnn encoder=rnn",
    *(f"search=npd decoder={x} teacher=at" for x in ("nat_fertility", "nat_length", "cmlm")),
    "search=length_beam decoder=nat_length",
    "search=average decoder=nat_fertility",
    "search=mask_predict decoder=cmlm",
]


@pytest.fixture(params=PAIRINGS)
def decode(request):
    overrides = request.param.split()
    if "decoder=nat_fertility" in overrides:
        overrides.append("decoder.max_fertility=3")
    elif {"decoder=nat_length", "decoder=cmlm", "decoder=diffusion"} & set(overrides):
        overrides += ["decoder.max_offset=9", "data.max_length=9"]
    search = config_of(*overrides).search
    given = {"teacher_model": small_model(seed=1), "drafter": None, "utility": shared_tokens}
    built = search.build(*(given[need] for need in search.needs if need in given))
    return partial(translate, small_model(*overrides), built)


def shared_tokens(sources, candidates):
    return [np.array([[len({*x} & {*y}) for y in own] for x in own]) for own in candidates]


def test_every_search_is_in_the_contract():
    assert {x.split()[0] for x in PAIRINGS} == {f"search={x}" for x in options("search")} - {
        "search=ctranslate2"  # an extra, which has to write what greedy search does
    }


@pytest.mark.slow
def test_the_batch_size_changes_nothing(decode):
    alone = [decode([source], 50, 1)[0] for source in SOURCES]
    assert len(set(map(tuple, alone))) > 3
    for batch_tokens in (15, 1000):
        assert decode(SOURCES, 50, batch_tokens) == alone


def test_nor_does_it_for_a_pointer():
    subject = Subject(config_of(*TOY_MODEL, "data=tsp", "decoder=pointer", "search=beam"))
    sources, _ = subject.examples((3, 1), (20, 1), (9, 1), (6, 1))
    decode = partial(translate, subject.model(), subject.config.search.build())
    assert decode(sources, 50, 1000) == [decode([source], 50, 1)[0] for source in sources]


@pytest.mark.slow
def test_outputs_are_plain_tokens_within_the_limit(decode):
    outputs = decode(SOURCES, 4, 1000)
    assert max(map(len, outputs)) <= 4
    assert not {PAD, BOS, EOS} & {token for output in outputs for token in output}


@pytest.mark.slow
def test_an_empty_source_gives_an_empty_output(decode):
    assert decode([[EOS], SOURCES[5], [EOS]], 50, 100) == [[], *decode(SOURCES[5:6], 50, 100), []]
    assert decode([], 50, 100) == []


@pytest.mark.parametrize("search", [Greedy(2, 10), Beam(4, 3.0, 2, 10)])
def test_each_sentence_has_its_own_limit(search):
    model = small_model()
    step = model.decoder.step
    never_ends = torch.tensor([99, 0, 99, -999.0] + [0] * 16)  # and prefers forbidden tokens
    model.decoder.step = lambda tokens, state: step(tokens, state) / 100 + never_ends
    outputs = translate(model, search, SOURCES, 30, 1000)
    assert [len(output) for output in outputs] == [min(30, 2 * len(s) + 8) for s in SOURCES]
    assert not {PAD, BOS, EOS} & {token for output in outputs for token in output}
