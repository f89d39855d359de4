from itertools import count
from pathlib import Path

import pytest
from builders import plan, toy

import ablatory
from ablatory.engine.launch import display
from ablatory.engine.launch.workers import StepStates
from ablatory.errors import RunError
from ablatory.recipes.seq2seq.steps import align, distil, job
from ablatory.recipes.seq2seq.translator import Translator
from ablatory.text.aligner import Aligner

STUDENT = ["decoder=nat_fertility", "teacher=at", "trainer.max_steps=2"]


def outputs(run):
    files = ["distil/train.target.txt", "distil/train.target.tokens", "align/train.fertilities"]
    return [Path(run["dir"], name).read_bytes() for name in files]


def stop_once(monkeypatch, owner, method, at):
    """Gives the sizes of the shards that are worked on."""
    whole, calls, sizes = getattr(owner, method), count(1), []

    def stopping(self, sources, *others, **options):
        if len(sources) == 50:
            if next(calls) == at:
                raise RunError("stopped")
            sizes.append(len(sources))
        return whole(self, sources, *others, **options)

    monkeypatch.setattr(owner, method, stopping)
    return sizes


@pytest.mark.slow
def test_distilling_and_aligning_go_on_from_their_last_sound_shard(inline, monkeypatch, capsys):
    unbroken = outputs(ablatory.train(*toy(*STUDENT)))
    monkeypatch.setenv("ABLATORY_HOME", "another")
    monkeypatch.setattr(distil, "SHARD", 50)
    monkeypatch.setattr(align, "SHARD", 50)
    translated = stop_once(monkeypatch, Translator, "__call__", at=3)
    aligned = stop_once(monkeypatch, Aligner, "align", at=3)

    assert ablatory.train(*toy(*STUDENT))["status"] == "failed"
    [shard] = Path("another/work").glob("distil-*/checkpoints/0-*")
    shard.write_bytes(shard.read_bytes()[:-1])
    assert ablatory.train(*toy(*STUDENT))["status"] == "failed"
    assert f"{shard.name} is damaged" in capsys.readouterr().err
    assert outputs(ablatory.train(*toy(*STUDENT))) == unbroken
    assert (len(translated), len(aligned)) == (5, 4)


@pytest.mark.slow
def test_a_large_corpus_is_aligned_from_a_sample_and_shows_its_progress(inline, monkeypatch):
    monkeypatch.setattr(align, "LARGE", 100)
    monkeypatch.setattr(align, "MOST_CELLS", 20_000)
    monkeypatch.setattr(job, "REPORT_EVERY", 100)
    monkeypatch.setattr(job, "SECONDS_BETWEEN_REPORTS", -1)
    learn, samples, written = Aligner.__init__, [], []
    monkeypatch.setattr(Aligner, "__init__", lambda *x: samples.append(x[1:]) or learn(*x))
    monkeypatch.setattr(
        "ablatory.engine.step.write_json", lambda _, value, **__: written.append(value)
    )
    assert ablatory.train(*toy("decoder=nat_fertility", "trainer.max_steps=1"))["status"] == "done"
    [(sources, targets)] = samples
    assert 5000 < sum(len(x) * len(y) for x, y in zip(sources, targets, strict=True)) < 20_000
    of_pairs = [(x["update"], x["total"]) for x in written if "total" in x and "curve" not in x]
    assert of_pairs == [(0, 200), (100, 200)] * 2


def test_the_display_counts_pairs_and_takes_them_for_no_training(monkeypatch, capsys):
    monkeypatch.setattr(display, "SECONDS_BETWEEN_LINES", -1)
    step = plan(*toy()).steps[0]
    states = StepStates(
        running=[step], progress={step: {"update": 1000, "total": 5000, "pace": 0.01}}
    )
    display.Display(states, {step: "a"}, {}.get).update(ended=0, runs=1, unplanned=0, workers=1)
    assert "0 of 1 runs\n  a: preparing, pair 1,000/5,000, 40 s" in capsys.readouterr().err
