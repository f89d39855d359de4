import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest
import torch
from builders import plan, toy, weights_of, write_lines, write_pairs
from hub_models import from_the_hub
from torch.testing import assert_close

import ablatory
from ablatory import InputError
from ablatory.recipes.seq2seq.steps import distil
from ablatory.search import Greedy, timing
from ablatory.text import demo
from ablatory.text.encoded import EncodedSplit
from ablatory.text.vocabulary import load_vocabulary

pytestmark = pytest.mark.usefixtures("inline")

STUDENT = ["decoder=nat_fertility", "teacher=at"]
PAIRS = demo.generate(200)["train"]


@pytest.fixture
def copying_teacher(monkeypatch):
    """An untrained teacher may write nothing, so this one copies, apart from the first line."""
    monkeypatch.setattr(distil, "translator_of", lambda *_: lambda lines: ["", *lines[1:]])


def trained_on(run, folder="distil"):
    split = EncodedSplit(Path(run["dir"], folder), "train", Path(run["dir"], "align"))
    return split.take(range(len(split.source)))


@pytest.mark.slow
def test_one_command_makes_each_shared_step_once(copying_teacher):
    write_lines(
        "experiments/mine.yaml",
        [
            "speed: false\nrows:\n  AT:",
            "  NAT: &nat {decoder: nat_fertility, teacher: at}",
            "  tuned: {<<: *nat, decoder.finetune: true}",
            "  NPD: {<<: *nat, decoder.finetune: true, search: npd, search.samples: 2}",
            "  CMLM: {decoder: cmlm, teacher: at, teacher.word_weight: 0.5, model.dropout: 0.1}",
        ],
    )
    results = ablatory.study("mine", *toy())
    ran = results["steps"]["ran"]
    assert [ran.count(x) for x in ("distil", "align", "train", "finetune", "score")] == [
        1,
        1,
        3,
        1,
        5,
    ]
    at, nat, tuned, npd, cmlm = (ablatory.runs("show", row["runs"][0]) for row in results["rows"])
    assert Path(cmlm["dir"], "teacher").resolve() == Path(at["dir"], "train").resolve()
    assert tuned["train"]["updates"] > nat["train"]["updates"] == 6
    assert tuned["train"] == npd["train"]
    assert not any("code" in warning for warning in results["warnings"])
    assert ablatory.runs("prune")["removed"] == []
    for row in results["rows"]:
        again = ablatory.study(*shlex.split(row["command"])[2:], dry_run=True)
        assert again["rows"][0]["runs"] == row["runs"]
    sources = [source for source, _ in demo.generate(200)["test"][:15]]
    found = ablatory.generate(tuned["id"], "search=npd", "search.samples=2", lines=sources)
    assert found == Path(npd["hypotheses"]).read_text().splitlines()


def test_distilled_lines_keep_their_sources_and_an_empty_one_is_counted(copying_teacher):
    run = ablatory.train(*toy(*STUDENT))
    sources, targets, fertilities = trained_on(run)
    tokenizer = load_vocabulary(Path(run["dir"], "prepare"))
    assert [tokenizer.decode(x.tolist()) for x in targets] == [source for source, _ in PAIRS[1:]]
    assert [x.tolist() for x in sources] == [x.tolist() for x in targets]
    assert [x.sum() for x in fertilities] == list(map(len, targets))
    assert "dropped: 1 empty" in " ".join(ablatory.study(*toy(*STUDENT))["warnings"])


@pytest.mark.slow
def test_a_stored_run_teaches_with_its_own_outputs_and_encoder():
    teacher = ablatory.train(*toy("trainer.max_steps=60"))
    taught = toy("teacher=run", f"teacher.id={teacher['id']}", "teacher.init_encoder=true")
    run = ablatory.train(*taught, "optim.lr=1e-9")
    written = Path(run["dir"], "distil/train.target.txt").read_text().splitlines()
    assert written == ablatory.generate(teacher["id"], lines=[source for source, _ in PAIRS])
    ours, theirs = weights_of(run), weights_of(teacher)
    for name in ours:
        if "query.weight" in name:
            assert torch.allclose(ours[name], theirs[name], atol=1e-6) == name.startswith("encoder")
    assert_close(ours["decoder.words.weight"], theirs["decoder.words.weight"])
    by_beam = ablatory.train(*toy("trainer.max_steps=60", "teacher=at", "teacher.beam_size=4"))
    assert "teacher" not in plan(*by_beam["overrides"]).named_steps["train"].roles
    written = Path(by_beam["dir"], "distil/train.target.txt").read_text().splitlines()
    assert written == ablatory.generate(teacher["id"], "search=beam", lines=[x for x, _ in PAIRS])
    plan(*taught, "data.valid=test.tsv")  # is allowed
    with pytest.raises(InputError, match="needs the teacher's vocabulary"):
        plan(*taught, "tokenizer=char")


def test_a_ready_set_with_its_own_links_keeps_the_raw_vocabulary_and_references():
    write_pairs("ready.tsv", [("the cat", "cat cat the"), ("the", ""), ("a dog", "the")])
    write_lines("links", ["1-0 1-1 0-2", "", ""])
    raw = toy("decoder=nat_fertility", "tokenizer=word")
    ready = [*raw, "teacher=files", "teacher.train=ready.tsv", "data.alignments=links"]
    run = ablatory.train(*ready)
    assert run["data"] == {"train": 2, "valid": 12, "test": 15}
    assert [each.tolist() for each in trained_on(run)[2]] == [[1, 2, 1], [1, 0, 1]]
    assert plan(*ready).steps[0].id == plan(*raw).steps[0].id
    write_lines("links", ["0-0 1-1 0-2", "", ""])
    assert ablatory.train(*ready, dry_run=True)["steps"]["reused"] == ["prepare", "distil"]


def test_a_ready_set_loses_the_test_pairs_of_a_named_corpus():
    write_pairs("ready.tsv", [*PAIRS[:100], *demo.generate(200)["test"]])
    run = plan("data.pairs=200", "teacher=files", "teacher.train=ready.tsv")
    assert any(note.startswith("500 training pairs were left out") for note in run.notes)


def test_a_teacher_may_write_targets_as_long_as_the_corpus_has(monkeypatch):
    ratios, search = [], Greedy.__call__
    monkeypatch.setattr(
        Greedy, "__call__", lambda x, *given: ratios.append(x.max_ratio) or search(x, *given)
    )
    words = "decoder=nat_length", "teacher=at", "+data.max_ratio=5", "trainer.max_steps=1"
    ablatory.train(*toy(*words, "trainer.bleu_curve=false", "data.max_length=40"))
    assert ratios[-1] == 5


def test_a_leak_in_a_ready_set_and_targets_that_do_not_fit_are_named():
    ready = ["teacher=files", "teacher.train=test.tsv", "tokenizer=char", "decoder=nat_ctc"]
    write_pairs("test.tsv", [("a cat", "the tiger sees the lion"), ("the dog sees", "a")])
    warnings = " ".join(ablatory.study(*toy(*ready, "data.keep_overlap=true"))["warnings"])
    assert "2 of 2 test sources also stand" in warnings
    assert "Training targets had too few slots: 50.00%" in warnings


def test_one_token_targets_and_the_passes_of_mask_predict_are_reported():
    write_pairs("train.tsv", [*PAIRS, ("a", "."), ("the", ".")])
    words = toy("decoder=cmlm", "tokenizer=word", "search.iterations=1,3")
    results = ablatory.study(*words)
    once, thrice = (row["outputs"]["passes"] for row in results["rows"])
    assert once == 1 < thrice <= 3
    assert "Training targets are a single token: up to 2 " in " ".join(results["warnings"])
    assert results["steps"]["ran"].count("train") == 1


def test_only_what_is_asked_of_a_teacher_is_planned():
    def kinds(*overrides):
        return " ".join(plan(*toy("teacher=at", "teacher.distil=false", *overrides)).named_steps)

    assert kinds("teacher.init_encoder=true") == "prepare teacher train decode score"
    assert kinds() == "prepare train decode score"
    assert "nothing uses the teacher" in plan(*toy("teacher=at", "teacher.distil=false")).notes[0]


def test_the_teacher_is_held_fixed_while_the_student_varies():
    def teachers(*overrides):
        steps = ablatory.study(*toy(*STUDENT, *overrides), dry_run=True)["plan"]
        return [step["step"] for step in steps if step["for"].startswith("the teacher")]

    assert teachers("optim.lr=1,2") == [plan(*toy()).steps[1].id]
    assert len(teachers("seed=1,2")) == 2
    assert teachers("seed=1,2", "teacher.seed=7") == [plan(*toy("seed=7")).steps[1].id]
    wide = teachers("teacher.overrides={model.width:64}", "teacher.init_encoder=false")
    data = [x for x in toy() if x.startswith(("data", "tokenizer"))]
    assert wide == [plan(*data, "model.width=64").steps[1].id]


@pytest.mark.slow
def test_a_pinned_teacher_is_named_and_a_failed_one_fails_its_students(copying_teacher):
    results = ablatory.study(*toy("teacher=at", "teacher.seed=1", "seed=1,2"))
    assert any("share one teacher" in warning for warning in results["warnings"])
    run = ablatory.train(*toy(*STUDENT, "optim.lr=1000"))
    assert (run["status"], run["steps"]["ran"]) == ("failed", [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("overrides", "way_out"),
    [
        ("decoder=nat_fertility search=npd", "add teacher=at"),
        ("decoder=nat_fertility decoder.finetune=true", "add teacher=at"),
        ("decoder=nat_ctc teacher=at search=npd", "use decoder=nat_fertility"),
        ("decoder=nat_ctc search=beam", "search=argmax"),
        ("decoder=nat_ctc teacher=at teacher.word_weight=0.5", "set it to 0"),
        ("search=argmax", "use search=greedy"),
        ("decoder=nat_length search=mask_predict", "use decoder=cmlm"),
        ("decoder=nat_length search=average", "search=argmax"),
        ("decoder=nat_length decoder.max_offset=9", "cannot reach every length"),
        ("decoder=cmlm positions=alibi", "use positions=sinusoidal"),
        (
            "teacher=at teacher.init_encoder=true teacher.overrides={model.width:64}",
            "init_encoder=false",
        ),
        ("teacher=at teacher.overrides={attention.heads:3}", "the teacher: attention.heads=3"),
        ("teacher=at teacher.overrides={decoder:cmlm}", "plain AT run"),
        ("decoder=nat_fertility teacher=at data.alignments=x", "teacher=files"),
        ("teacher=at teacher.overrides={data.max_length:5}", "reads at most 5"),
        ("decoder=nat_end positions=learned decoder.max_slots=600", "change either"),
        ("teacher=huggingface teacher.name=./absent", "neither a folder"),
        ("teacher=run", "needs teacher.id"),
        ("teacher=files teacher.train=absent", "no such file"),
    ],
)
def test_what_cannot_work_is_refused_with_the_way_out(overrides, way_out):
    with pytest.raises(InputError, match=way_out):
        plan(*toy(*overrides.split()))


@pytest.mark.slow
@pytest.mark.figures
def test_speed_in_a_study_and_in_compare(monkeypatch):
    order, seconds = [], timing.System.seconds
    monkeypatch.setattr(timing.System, "seconds", lambda x, y: order.append(id(x)) or seconds(x, y))
    results = ablatory.study(*toy("decoder=at,nat_ctc", "study.speed=true", "study.name=both"))
    at, ctc = (row["speed"] for row in results["rows"])
    assert (at["speed_up"], ctc["speed_up"]) == (1, at["batch_1_ms"] / ctc["batch_1_ms"])
    assert ctc["batched_speed_up"] == ctc["sentences_per_second"] / at["sentences_per_second"]
    singly = [x / y for x, y in zip(*(x["batch_1_repeats_ms"] for x in (at, ctc)), strict=True)]
    batched = [x / y for x, y in zip(*(x["batched_repeats"] for x in (ctc, at)), strict=True)]
    assert ctc["speed_up_range"] == sorted(singly)[::2]
    assert ctc["batched_speed_up_range"] == sorted(batched)[::2]
    assert 0 < ctc["batch_1_ms"] <= ctc["batch_1_p95_ms"]
    assert "plain layers" not in ctc["hardware"]
    assert order[-6:] == order[-2:] * 3 != order[-1:] * 6
    figure = Path("reports/both/figures/speed.svg").read_bytes()
    assert "decoder=nat_ctc" in "".join(ElementTree.fromstring(figure).itertext())
    assert ablatory.report("both") == results
    assert Path("reports/both/figures/speed.svg").read_bytes() == figure

    compared = ablatory.compare(results["rows"][0]["runs"][0], "search=greedy,beam")
    expected = [ablatory.train(*toy(f"search={x}"))["test"]["chrf"] for x in ("greedy", "beam")]
    assert [row["metrics"]["chrf"]["mean"] for row in compared["rows"]] == expected
    assert all(row["speed"]["sentences_per_second"] > 0 for row in compared["rows"])

    monkeypatch.setenv("ABLATORY_HOME", "empty")
    again = toy("decoder=at,nat_ctc", "study.speed=true", "study.name=both", "study.reuse=both")
    assert ablatory.study(*again)["rows"] == results["rows"]
    more = ablatory.study(*again, "seed=1,2")
    assert [row["speed"] for row in more["rows"]] == [row["speed"] for row in results["rows"]]
    [warning] = ablatory.study(*again, "decoder=at", "search=greedy,beam", dry_run=True)["warnings"]
    assert "1 model of both must train again" in warning


@pytest.mark.slow
def test_a_model_from_the_hub_teaches():
    from_the_hub("google-t5/t5-small")
    toy()
    write_pairs("train.tsv", [("The house is wonderful.", "abc"), ("Thank you.", "abc")])
    hub = ["teacher=huggingface", "teacher.name=google-t5/t5-small"]
    run = ablatory.train(*toy(*hub, "teacher.prefix='translate English to German: '"))
    first, second = Path(run["dir"], "distil/train.target.txt").read_text().splitlines()
    assert (first, "ank" in second) == ("Das Haus ist wunderbar.", True)
