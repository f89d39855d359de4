"""Fractions, mixes, tags and back-translation."""

import json
from collections import Counter
from pathlib import Path

import pytest
from builders import config_of, plan, toy, write_lines, write_pairs

import ablatory
from ablatory.text import demo
from ablatory.text.corpus import corpus_of
from ablatory.text.encoded import EncodedSplit
from ablatory.text.symbols import RESERVED
from ablatory.text.vocabulary import load_vocabulary

pytestmark = pytest.mark.usefixtures("inline")

MORE = demo.generate(400)["train"][200:260]
BACK = "data.backtranslation.text=mono.txt"


def pairs_of(*overrides):
    return list(corpus_of(config_of(*toy(*overrides))).train)


def encoded(run, step="prepare", split="train"):
    found = EncodedSplit(Path(run["dir"], step), split)
    return [x.tolist() for x in found.source.take(range(len(found.source)))]


def test_fractions_are_nested_whatever_the_order_of_the_file():
    whole, half, tenth = (pairs_of(f"data.fraction={x}") for x in (1, 0.5, 0.1))
    assert set(tenth) < set(half) < set(whole)
    assert (len(half), len(tenth)) == (round(len(whole) / 2), round(len(whole) / 10))
    write_pairs("train.tsv", whole[::-1])
    assert pairs_of("data.fraction=0.1") == tenth[::-1]


@pytest.mark.slow
def test_fractions_share_the_tokenizer_and_the_test_set():
    whole, part = ablatory.train(*toy()), ablatory.train(*toy("data.fraction=0.25"))
    tokenizers = {Path(x["dir"], "train/tokenizer.model").read_bytes() for x in (whole, part)}
    assert len(tokenizers) == 1
    assert part["data"] == whole["data"] | {"train": round(whole["data"]["train"] / 4)}


@pytest.mark.slow
def test_a_small_fraction_of_multi30k_gets_the_epochs_of_a_small_corpus(real_data):
    real_data("multi30k")
    assert plan("data=multi30k", "data.fraction=0.1").config.trainer.max_epochs > 30


@pytest.mark.parametrize(("weight", "own", "more"), [(2, 1, 2), (0.5, 2, 1), (1.5, 1, 1.5)])
def test_weights_are_relative_and_leave_no_pair_out(weight, own, more):
    write_pairs("more.tsv", [(f"word {n}", "wort") for n in range(10)])
    counts = Counter(pairs_of(f"data.mix={{a:{{train:more.tsv,weight:{weight}}}}}"))
    assert {x: counts.pop(x) for x in set(pairs_of())} == {
        x: own * count for x, count in Counter(pairs_of()).items()
    }
    assert (len(counts), counts.total()) == (10, 10 * more)


def test_a_part_loses_the_sources_of_the_test_set_although_it_is_tagged():
    toy()
    held_out = Path("test.tsv").read_text().split("\t")[0]
    write_pairs("more.tsv", [(held_out, "autre"), ("a new one", "neuf")])
    words = ["data.mix.fr.train=more.tsv", "data.mix.fr.tag=fr"]
    assert pairs_of(*words) == [*pairs_of(), ("⟪fr⟫ a new one", "neuf")]
    assert "1 training pairs were left out" in " ".join(plan(*toy(*words)).notes)
    assert "Sources of test that stand in train" in " ".join(
        ablatory.data(*toy(*words, "data.keep_overlap=true"))["warnings"]
    )


def test_a_part_cannot_bring_the_test_set_in_another_direction():
    toy()
    source, reference = Path("test.tsv").read_text().splitlines()[0].split("\t")
    leaks = [("une phrase", reference), (reference, "a sentence"), ("une autre", source)]
    write_pairs("more.tsv", [*leaks, ("a new one", "neuf")])
    assert pairs_of("data.mix.x.train=more.tsv") == [*pairs_of(), ("a new one", "neuf")]


def test_monolingual_text_counts_towards_the_size_of_a_corpus_and_gets_its_tag():
    words = [x for x in toy(BACK, "data.tag=de") if "max_steps" not in x]
    write_lines("mono.txt", [f"{n} " + "word " * 30 for n in range(10_000)])
    steps = (run := plan(*words)).named_steps
    assert (run.config.trainer.max_epochs, steps["reverse"].config.trainer.max_epochs) == (6, 100)
    assert steps["join"].settings["tag"] == "de"


@pytest.mark.slow
def test_a_tag_is_one_token_and_tells_the_model_what_to_write():
    sources = [source for source, _ in demo.generate(200)["train"]]
    for name, target in (("a", "j"), ("b", "n")):
        write_pairs(f"{name}.tsv", [(source, target) for source in sources])
    mix = "data.mix={a:{train:a.tsv,tag:'<2a>'},b:{train:b.tsv,tag:the}}"
    words = toy(
        mix, "data.train=null", "trainer.max_steps=60", "optim.lr=0.02", "trainer.keep=last"
    )
    run = ablatory.train(*words)
    tokenizer = load_vocabulary(Path(run["dir"], "train"))
    first, *_, last = encoded(run)
    assert [first, last] == [
        [RESERVED + n, *x] for n, x in enumerate(tokenizer.encode([sources[0], sources[-1]]))
    ]
    assert {x[0] for x in encoded(run, split="valid")} == {RESERVED}
    assert set(Path(run["hypotheses"]).read_text().splitlines()) == {"j"}
    other = ablatory.train(*words, "data.test_tag=the")
    assert set(Path(other["hypotheses"]).read_text().splitlines()) == {"n"}
    assert len(list(Path("runs/steps").glob("train-*"))) == 1
    lines = ablatory.generate(run["id"], "data.test_tag=the", lines=sources[:1])
    assert lines == ["n"]
    with pytest.raises(ablatory.InputError, match=r"vary data\.test_tag in a study"):
        ablatory.compare(run["id"], "data.test_tag=the")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("data.mix.a.wieght=2", "data.mix.a.weight"),
        ("data.mix.a.weight=2", "needs either `train`"),
        ("data.test_tag=fr", "stands before no training source"),
        ("data.tag=de tokenizer=pretokenized", "a tag needs a token"),
        ("data.fraction=0", "data.fraction"),
        (f"{BACK} teacher=files teacher.train=train.tsv", "needs teacher=at"),
        (BACK, "mono.txt"),
    ],
)
def test_what_cannot_work_is_refused(words, message):
    with pytest.raises(ablatory.InputError, match=message):
        plan(*toy(*words.split()))


def test_the_reverse_model_has_the_same_fraction_turned_round():
    write_lines("mono.txt", ["mal dor."])
    reverse = plan(*toy(BACK, "data.fraction=0.3")).named_steps["reverse"].config
    turned = {(target, source) for source, target in corpus_of(reverse).train}
    ours = set(pairs_of("data.fraction=0.3"))
    assert turned <= ours
    assert len(turned) > 0.9 * len(ours)


@pytest.mark.slow
def test_back_translation_is_cached_and_leaves_out_the_references():
    words = toy(BACK, "trainer.max_steps=40", "optim.lr=0.02", "data.backtranslation.tag=bt")
    reference = Path("test.tsv").read_text().splitlines()[0].split("\t")[1]
    targets = [target for _, target in MORE]
    write_lines("mono.txt", [reference.upper(), "", *targets])
    run = ablatory.train(*words)
    real, made = len(encoded(run)), Path(run["dir"], "backtranslate")
    assert (made / "train.target.txt").read_text().splitlines() == targets
    written = Counter((made / "train.source.txt").read_text().split())
    assert written.most_common(1)[0][0] == "the"
    assert [x[0] == RESERVED for x in encoded(run, "join")] == [False] * real + [True] * len(MORE)
    assert json.loads(Path(run["dir"], "train/step.json").read_text())["summary"]["epochs"] < 40
    assert run["data"]["train"] == real + len(MORE)

    lighter = ablatory.train(*words, "data.backtranslation.weight=0.5", "decoder=nat_fertility")
    assert lighter["data"]["train"] == 2 * real + len(MORE)
    assert len(list(Path("runs/steps").glob("backtranslate-*"))) == 1
    assert ablatory.train(*words, "teacher=at", "decoder=nat_ctc")["status"] == "done"


@pytest.mark.slow
def test_a_stored_run_translates_back_only_if_it_goes_the_other_way():
    write_lines("mono.txt", [target for _, target in MORE])
    forward, reverse = (ablatory.train(*toy(f"data.target_first={x}")) for x in (False, True))
    run = ablatory.train(*toy(BACK, f"data.backtranslation.run={reverse['id']}"))
    assert run["data"]["train"] > forward["data"]["train"]
    with pytest.raises(ablatory.InputError, match="translates the same way"):
        plan(*toy(BACK, f"data.backtranslation.run={forward['id']}"))


def test_a_run_cannot_start_from_weights_that_lack_one_of_its_switches():
    parent = ablatory.train(*toy("model.bias=false"))
    with pytest.raises(ablatory.InputError, match="same architecture"):
        plan(*toy("model.bias=false", "norm=rms", f"trainer.init_from={parent['id']}"))
