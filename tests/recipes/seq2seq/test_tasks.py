"""Summaries, sets of points and more languages, from the corpus to the table."""

import zipfile
from pathlib import Path

import pytest
import sacrebleu
from builders import TOY_MODEL, config_of, plan, toy, write_pairs

import ablatory
from ablatory import InputError
from ablatory.files import file_sha256
from ablatory.text import demo
from ablatory.text.corpus import open_corpus
from ablatory.text.symbols import UNK
from ablatory.text.tokenizer import Tokenizer

pytestmark = pytest.mark.usefixtures("inline")

QUICK = [*TOY_MODEL, "logger=none", "trainer=cpu", "trainer.max_steps=4"]


@pytest.mark.parametrize(("kind", "new"), [("word", "Zoë Ng"), ("char", "鑫淼"), ("bpe", "ЖЯ")])
def test_placeholders_carry_unknown_words_from_the_source_to_the_output(kind, new):
    tokenizer = Tokenizer.train(["we met the cat", "the cat left"], kind, 30, placeholders=4)
    source, target = f"we met {new}", f"{new} left Ω"
    [encoded], [wanted] = tokenizer.encode([source]), tokenizer.encode_targets([target], [source])
    assert encoded[-3:-1] == [4, 5]
    assert wanted.count(UNK) == 1
    assert tokenizer.decode(wanted[:-1], source) == f"{new} left <unk>"


@pytest.mark.slow
def test_a_pointer_generator_copies_words_that_it_has_never_seen():
    for split, numbers in (
        ("train", range(600)),
        ("valid", range(600, 620)),
        ("test", range(620, 640)),
    ):
        write_pairs(
            f"{split}.tsv",
            [(f"hello . we saw n{x} {'today ' * (x % 3)}", f"n{x} came") for x in numbers],
        )
    words = [
        "data.task=summarization",
        "tokenizer=word",
        "tokenizer.vocab_size=12",
        "optim.lr=0.02",
    ]
    study = toy(*words, "trainer.max_steps=80", "metrics=[rouge1]", "decoder=at,pointer_generator")
    results = ablatory.study(*study)
    found = {row["label"]: row["metrics"]["rouge1"]["mean"] for row in results["rows"]}
    assert found == {"decoder=at": 50, "decoder=pointer_generator": 100, "Lead sentence": 0}
    assert ablatory.generate(results["rows"][1]["runs"][0], lines=["hello . we saw Zoë"]) == [
        "Zoë came"
    ]
    assert ablatory.report(results["name"])["rows"] == results["rows"]


@pytest.mark.slow
def test_a_long_source_is_cut_for_a_summary_and_dropped_for_a_translation():
    write_pairs("train.tsv", [("a b", "a"), ("a b c d e f g", "b"), ("a", "a b c d e f g")])
    words = toy("tokenizer=word", "data.max_length=5")
    summarised = ablatory.study(*words, "data.task=summarization")
    assert "1 of 2 training sources were cut" in str(summarised["warnings"])
    assert "dropped: 1 too long" in str(summarised["warnings"])
    assert "dropped: 2 too long" in str(ablatory.study(*words)["warnings"])


def test_lengths_that_training_never_saw_are_scored_apart():
    results = ablatory.study(
        *toy("data.train_words=8", "study.lengths=[8,99]", "study.metric=chrF")
    )
    run = ablatory.runs("show", results["rows"][0]["runs"][0])
    pairs = demo.generate(200)
    assert (
        run["data"]["train"] == sum(len(source.split()) <= 8 for source, _ in pairs["train"]) < 200
    )
    ready = plan(*toy("data.train_words=8", "teacher=files", "teacher.train=train.tsv")).named_steps
    assert ready["distil"].settings["train"] == ready["prepare"].settings["train"]
    outputs = Path(run["hypotheses"]).read_text().splitlines()
    long = [
        (x, y)
        for x, (source, y) in zip(outputs, pairs["test"], strict=False)
        if len(source.split()) > 8
    ]
    _, unseen, empty = results["rows"][0]["by_length"]
    expected = sacrebleu.corpus_chrf([x for x, _ in long], [[y for _, y in long]]).score
    assert (unseen["sentences"], unseen["mean"], empty["mean"]) == (
        len(long),
        pytest.approx(expected),
        None,
    )
    assert (
        f"| 9–99 ({len(long)}) |"
        in Path(ablatory.report(results["name"])["report"], "report.md").read_text()
    )


@pytest.mark.slow
def test_one_pointer_serves_other_numbers_of_points():
    sizes = ["data.pairs=60", "data.points=[4,6]", "data.test_points=7"]
    run = ablatory.train(*QUICK, "data=tsp", "decoder=pointer", *sizes)
    assert (run["test"]["validity"], run["data"]["test"]) == (100, 2000)
    assert run["test"]["tour_gap"] > 0
    assert len(Path(run["hypotheses"]).read_text().splitlines()[0].split()) == 8
    [tour] = ablatory.generate(run["id"], lines=["0 0 0 9 9 9"])
    assert sorted(tour.split()[:-1]) == ["1", "2", "3"]
    with pytest.raises(InputError, match="line 2: its 3 coordinates"):
        ablatory.generate(run["id"], lines=["0 0 0 9 9 9", "1 2 3"])
    with pytest.raises(InputError, match="line 1: its 300 points exceed"):
        ablatory.generate(run["id"], lines=[" ".join(map(str, range(600)))])


@pytest.mark.slow
def test_weights_from_before_the_coverage_loss_are_named():
    words = toy("decoder=pointer_generator", "decoder.coverage=true", "trainer.validate_every=3")
    worsening = ["optim.lr=1", "optim.warmup=6", "trainer.monitor=loss"]
    for keep in ("best", "last"):
        warnings = ablatory.study(*words, *worsening, f"trainer.keep={keep}")["warnings"]
        assert ("before the coverage loss" in str(warnings)) == (keep == "best")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("decoder=pointer", "a set of points to work on"),
        ("data=tsp decoder=pointer_generator", "which a set of points lacks"),
        ("data=tsp positions=complex", "which a set of points lacks"),
        ("data=tsp decoder=nat_length", "a stepwise decoder"),
        ("data=tsp tokenizer=bpe", "must suit data.task=tsp"),
        ("data=tsp data.points=30", "beyond 20 cities"),
        ("data=delaunay data.points=50", "data.max_length=300"),
        ("data=convex_hull metrics=[tour_length]", "use data=tsp"),
        ("data=convex_hull trainer.monitor=bleu", "does not apply"),
        ("data.task=tsp", "no corpus for tsp"),
        ("encoder=lstm decoder=gru positions=rope", "needs 'self_attention'"),
        ("attention=none decoder=nat_ctc", "can do without attention"),
        ("attention.cross_heads=3", "attention.cross_heads=3 must divide"),
        ("encoder=ffn encoder.pooling=concat data.max_length=300", "encoder.max_length"),
        ("data=tatoeba data.source=de", "needs `en`"),
    ],
)
def test_what_makes_no_sense_is_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        plan(*overrides.split())


def test_tatoeba_keeps_each_source_in_one_split_and_records_its_file():
    file = Path("corpora/tatoeba/cmn-eng.zip")
    file.parent.mkdir(parents=True)
    lines = [f'"Say {n // 2}.\t说{"好吧"[n % 2]}{n // 2}。\tCC-BY\n' for n in range(200)]
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("cmn.txt", "\ufeff" + "".join(lines) + "\n")
    corpus = open_corpus(config_of("data=tatoeba", "data.target=zh").data)
    sources = [set(split.sides()[0]) for split in (corpus.train, corpus.valid, corpus.test)]
    assert (list(map(len, sources)), len(set.union(*sources))) == ([90, 5, 5], 100)

    results = ablatory.study(*QUICK, "data=tatoeba", "data.target=zh", "study.name=zh")
    assert "nrefs:2|case:mixed|eff:no|tok:zh" in results["signatures"]["bleu"]
    assert file_sha256(file) in next(Path("reports/zh/runs").glob("*.json")).read_text()


@pytest.mark.parametrize(
    ("name", "sizes", "references"),
    [("scitldr", [1992, 619, 618], 4), ("csl", [2800, 350, 350], 1)],
)
def test_the_published_summaries_are_read_whole(name, sizes, references, real_data):
    real_data(name)
    corpus = open_corpus(config_of(f"data={name}").data)
    assert [x.content.pairs for x in (corpus.train, corpus.valid, corpus.test)] == sizes
    assert len(corpus.test.references()) == references
    assert not any(source.startswith('"') and '""' in source for source, _ in corpus.train)
    assert all(len(source) > len(target) for source, target in list(corpus.test)[:20])
