from pathlib import Path

import pytest
import sentencepiece
from builders import config_of, small_model, toy

import ablatory
from ablatory.recipes.seq2seq.contract.subject import sentences
from ablatory.search import CTranslate2, Greedy, translate

ctranslate2 = pytest.importorskip("ctranslate2")


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        "",
        "model.norm=post model.activation=gelu model.tied_embeddings=none positions=learned",
        "positions=rope norm=rms feed_forward=swiglu model.bias=false",
        "positions=rope model.norm=post feed_forward=swiglu model.bias=false",
        "positions=t5 attention=dot model.shared_layers=true model.activation=tanh",
        "positions=none feed_forward=geglu attention.encoder_heads=2",
        "attention.kv_heads=1",
        "attention.kv_heads=2",
        "attention.key_width=8 attention.value_width=8",
    ],
)
def test_it_writes_what_our_greedy_search_does(words):
    sources, search = (
        sentences(3, 9, 1, 6, 6, 20),
        config_of(*words.split(), "search=ctranslate2").search.build(),
    )
    for seed in (0, 1):
        model = small_model(*words.split(), seed=seed)
        model.decoder.words.weight.data *= 0.3  # or a token would mostly repeat itself
        ours = translate(model, Greedy(2.0, 10), sources, 30)
        assert translate(model, search, sources, 30) == ours


@pytest.mark.parametrize(
    "words",
    [
        "positions=alibi",
        "encoder=lstm",
        "attention.qk_norm=true",
        "attention=cosine",
        "model.residual=false",
        "attention.key_width=8",
        "positions.buckets=31 positions=t5",
    ],
)
def test_another_model_is_refused_by_its_setting(words):
    with pytest.raises(ablatory.InputError, match=f"no form of .*{words.partition('=')[0]}"):
        config_of(*words.split(), "search=ctranslate2")


def test_its_beam_writes_the_same_beside_longer_sources():
    model, sources = small_model(), sentences(2, 3, 5, 9, 3, 14)
    model.decoder.words.weight.data *= 0.3
    search = CTranslate2(4, 1.0, "float32", max_ratio=1, max_extra=2)
    alone = [translate(model, search, [source], 30)[0] for source in sources]
    assert translate(model, search, sources, 30) == alone


@pytest.mark.slow
@pytest.mark.usefixtures("inline")
def test_exporting_and_distilling():
    words = toy("trainer.max_steps=60", "optim.lr=0.02", "search.max_extra=200")
    run = ablatory.train(*words)
    lines = [line.split("\t")[0] for line in Path("test.tsv").read_text().splitlines()]
    assert "tokenizer.model" in ablatory.export(run["id"], "out")["files"]
    pieces = sentencepiece.SentencePieceProcessor("out/tokenizer.model")
    found = ctranslate2.Translator("out").translate_batch(
        pieces.encode(lines, out_type=str), beam_size=1
    )
    assert [pieces.decode(x.hypotheses[0]) for x in found] == ablatory.generate(
        run["id"], lines=lines
    )
    with pytest.raises(ablatory.InputError, match="exists already"):
        ablatory.export(run["id"], "out")
    ablatory.export(run["id"], "small", compute_type="int8")
    assert Path("small/model.bin").stat().st_size < Path("out/model.bin").stat().st_size
    rough = ablatory.generate(
        run["id"], "search=ctranslate2", "search.compute_type=int8", lines=lines, nbest=2
    )
    assert {len(own) for own in rough} == {2}

    students = [
        ablatory.train(*words, "teacher=at", f"teacher.engine={x}")
        for x in ("torch", "ctranslate2")
    ]
    assert len({Path(x["dir"], "distil/train.target.txt").read_text() for x in students}) == 1
    assert students[0]["id"] != students[1]["id"]
