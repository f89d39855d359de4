import re
from itertools import chain
from pathlib import Path

import pytest
import sacrebleu
import sentencepiece
from builders import config_of, plan, toy, write_lines, write_pairs

import ablatory
from ablatory import InputError
from ablatory.metrics import CompoundBleu, Conventions, DetokenisedBleu, TokenisedBleu
from ablatory.text import demo
from ablatory.text.corpus import corpus_of
from ablatory.text.encoded import SIDES
from ablatory.text.symbols import EOS, UNK
from ablatory.text.tokenizer import Tokenizer
from ablatory.text.vocabulary import learn_vocabulary

SPLITS = {name: pairs[:60] for name, pairs in demo.generate(200).items()}
LINES = [line for pairs in SPLITS.values() for line in chain(*pairs)]


def by_subword_nmt(line):
    return re.sub(r"(\w{3})(?=\w)", r"\1@@ ", line.replace(".", " ."))


def in_pieces(cut, *overrides):
    for name, pairs in SPLITS.items():
        write_pairs(f"{name}.tsv", [(cut(source), cut(target)) for source, target in pairs])
    return toy("tokenizer=pretokenized", "tokenizer.vocab_size=null", *overrides)


def copying(model, search, sources, *_, **__):
    return [tokens[:-1] for tokens in sources]


def vocabulary_of(words):
    config = config_of(*words)
    return learn_vocabulary(config, corpus_of(config).train)


@pytest.mark.parametrize("style", ["subword-nmt", "sentencepiece", "model"])
def test_pieces_are_kept_for_training_and_joined_for_scoring(style):
    model = Tokenizer.train(LINES, "bpe", 80).model
    Path("spm.model").write_bytes(model)
    segmenter = sentencepiece.SentencePieceProcessor(model_proto=model)
    cut, wanted = lambda x: " ".join(segmenter.encode(x, out_type=str)), lambda x: x
    if style == "subword-nmt":
        cut, wanted = by_subword_nmt, lambda x: x.replace(".", " .")
    words = in_pieces(cut, *["tokenizer.model=spm.model"] * (style == "model"))
    vocabulary, line = vocabulary_of(words), SPLITS["train"][0][1]
    [tokens] = vocabulary.encode([cut(line)])
    assert len(tokens) == len(cut(line).split()) + 1
    assert vocabulary.decode(tokens[:-1]) == wanted(line)
    assert corpus_of(config_of(*words)).test.references() == [
        [wanted(y) for _, y in SPLITS["test"]]
    ]
    assert (vocabulary.encode([line]) == [tokens]) == (style == "model")
    conventions = plan(*words).named_steps["score"].settings["conventions"]
    assert conventions["tokenize"] == ("none" if style == "subword-nmt" else "13a")


def test_a_dictionary_gives_the_vocabulary_and_counts_by_its_content():
    write_lines("dict.txt", ["the 9", "ca@@ 3", "t 2", "madeupword0000 0"])
    words = in_pieces(by_subword_nmt, "tokenizer.dictionary=dict.txt")
    vocabulary, first = vocabulary_of(words), plan(*words).id
    assert vocabulary.encode(["the ca@@ t sat"]) == [[4, 5, 6, UNK, EOS]]
    assert (len(vocabulary), vocabulary.decode([5, 6, UNK, 5])) == (7, "cat <unk> ca")
    Path("dict.txt").rename("moved.txt")
    assert plan(*words, "tokenizer.dictionary=moved.txt").id == first
    write_lines("dict.txt", ["the 9"])
    assert plan(*words).id != first
    write_lines("dict.txt", ["#version: 0.2", "t h"])
    with pytest.raises(InputError, match=r"dict\.txt, line 2"):
        plan(*words)
    with pytest.raises(InputError, match="no SentencePiece model"):
        plan(*words, "tokenizer.model=dict.txt")


@pytest.mark.slow
def test_a_teacher_writes_pieces_its_student_words_and_each_bleu_is_labelled(inline, monkeypatch):
    monkeypatch.setattr("ablatory.recipes.seq2seq.translator.translate", copying)
    kinds = "metrics=[bleu_tok,bleu_compound,bleu_detok]"
    on_itself = ["data.test=train.tsv", "data.keep_overlap=true"]
    run = ablatory.train(
        *in_pieces(by_subword_nmt, kinds, "decoder=nat_fertility", "teacher=at", *on_itself)
    )
    source, taught = (Path(run["dir"], f"distil/train.{x}.txt").read_text() for x in SIDES)
    assert "@@" in taught == source
    written = Path(run["hypotheses"]).read_text().splitlines()
    assert written[:3] == [source.replace(".", " .") for source, _ in SPLITS["train"][:3]]
    with pytest.raises(InputError, match="must write the same pieces"):
        plan(*in_pieces(by_subword_nmt, "teacher=huggingface", "teacher.name=a"))
    assert [each.split("|")[0] for each in run["signatures"].values()] == [
        "text:tokenised",
        "text:compound-split",
        "text:detokenised",
    ]


RAW = ["The well-known man's dog, too, runs home.", 'She said "no" to a long-term plan.']
TOKENISED = [
    "The well-known man &apos;s dog , too , runs home .",
    "She said &quot; no &quot; to a long-term plan .",
]


@pytest.mark.parametrize("references", [RAW, TOKENISED], ids=["raw", "tokenised"])
@pytest.mark.parametrize("kind", [TokenisedBleu, CompoundBleu, DetokenisedBleu])
def test_each_bleu_is_sacrebleus_on_its_own_form_of_the_text(kind, references):
    def spoilt(lines):
        return [line.replace("known", "fed").replace("plan", "loan") for line in lines]

    split = [line.replace("-", " ##AT##-##AT## ") for line in TOKENISED]
    form = {TokenisedBleu: TOKENISED, CompoundBleu: split, DetokenisedBleu: RAW}[kind]
    tokenize = "13a" if kind is DetokenisedBleu else "none"
    expected = sacrebleu.corpus_bleu(spoilt(form), [form], tokenize=tokenize).score
    measured = kind(Conventions("none", False), "en")(spoilt(TOKENISED), [references])
    assert measured.score == pytest.approx(expected)
    assert (
        kind(Conventions("13a", False), "en")(spoilt(TOKENISED), [references]).score
        == measured.score
    )
    changed_references = (references is RAW) != (kind is DetokenisedBleu)
    assert ("ref|nrefs" in measured.signature) == changed_references
