"""Batches stay within a budget of padded tokens, and shrink when memory runs out all the same."""

from pathlib import Path

import pytest
import torch
from builders import config_of, curve_of, small_model, toy, weights_of
from devices import hungry
from torch.testing import assert_close

import ablatory
from ablatory.errors import RunError
from ablatory.recipes.seq2seq.contract.subject import sentences
from ablatory.search import translate


@pytest.mark.parametrize(
    ("overrides", "hypotheses"),
    [("search=greedy", 1), ("search=beam search.beam_size=5", 5), ("decoder=cmlm", 3)],
)
def test_one_long_source_does_not_pad_a_thousand(overrides, hypotheses, monkeypatch):
    search, shapes = config_of(*overrides.split()).search.build(), []

    def record(self, model, source, max_length):
        shapes.append(source.shape)
        return [[5]] * len(source)

    monkeypatch.setattr(type(search), "__call__", record)
    translate(small_model(), search, sentences(*[3] * 1000, 255), 256, batch_tokens=16384)
    sizes = [rows * longest * hypotheses for rows, longest in shapes]
    assert (sum(rows for rows, _ in shapes), 4000 <= max(sizes) <= 16384) == (1001, True)


@pytest.mark.parametrize("overrides", ["search=beam", "decoder=cmlm"])
def test_a_search_halves_its_batches_and_finds_the_same(overrides):
    model, sources = small_model(*overrides.split()), sentences(*range(1, 30))
    search, refused = config_of(*overrides.split()).search.build(), []
    expected, counted = translate(model, search, sources, 12), dict(model.decoder.tally)
    model.decoder.tally.clear()

    def short_of_memory(model, source, max_length):
        found = search(model, source, max_length)
        if source.numel() > 100:
            refused.append(source.numel())
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 8.00 GiB")
        return found

    assert translate(model, short_of_memory, sources, 12) == expected
    assert dict(model.decoder.tally) == counted
    assert refused == sorted(set(refused), reverse=True)
    with pytest.raises(RunError, match="one sentence of 121 tokens"):
        translate(model, short_of_memory, sentences(120), 12)


@pytest.mark.slow
@pytest.mark.parametrize("when", ["True", "self.training and source.size(1) > 12"])
def test_training_splits_its_batches_and_learns_the_same(when, inline):
    words = toy("trainer.precision=32", "optim.eps=1e-3", "trainer.validate_every=2")
    split, whole = ablatory.train(*words, *hungry(5, when)), ablatory.train(*words)
    assert (split["context"]["splits"] >= 4, "splits" in whole["context"]) == (True, False)
    assert_close(weights_of(split), weights_of(whole), atol=1e-4, rtol=0)
    assert split["train"]["target_tokens"] == whole["train"]["target_tokens"]
    for ours, theirs in zip(curve_of(split), curve_of(whole), strict=True):
        for key in ("train/loss", "valid/loss"):
            assert ours.get(key) == pytest.approx(theirs.get(key), abs=1e-3)
    assert Path(split["hypotheses"]).read_text() == Path(whole["hypotheses"]).read_text()


def test_a_model_that_cannot_fit_fails_with_advice(inline):
    assert "out of memory; use a smaller model" in ablatory.train(*toy(*hungry(0)))["error"]
