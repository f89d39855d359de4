"""Tiny models with random weights, of the families that need to be told their languages."""

import json
from pathlib import Path

import pytest
import torch
from builders import plan, toy, write_pairs
from hub_models import SIZES, tokenizer_of

import ablatory
from ablatory import InputError

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("inline")]

GREEDY_FOR_LONG = {
    "num_return_sequences": 3,
    "num_beams": 3,
    "min_length": 30,
    "max_new_tokens": 35,
}


@pytest.fixture(scope="module")
def teachers(tmp_path_factory):
    import transformers as tf

    configs = {"nllb": tf.M2M100Config, "m2m100": tf.M2M100Config, "marian": tf.MarianConfig}
    configs |= {"mbart25": tf.MBartConfig, "mbart50": tf.MBartConfig, "bilingual": tf.MarianConfig}
    folders = {}
    for family, config in configs.items():
        folder = folders[family] = tmp_path_factory.mktemp(family)
        tokenizer_of(family, folder).save_pretrained(folder)
        ids = {"pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 2}
        torch.manual_seed(0)
        model = tf.AutoModelForSeq2SeqLM.from_config(config(vocab_size=200, **SIZES, **ids))
        model.half().save_pretrained(folder)
        banned = [each for each in range(200) if not 4 <= each < 25]  # so that it writes text
        own = ids | GREEDY_FOR_LONG | {"bad_words_ids": [[each] for each in banned if each != 2]}
        own["suppress_tokens"] = [2]
        (folder / "generation_config.json").write_text(json.dumps(own))
    return folders


@pytest.fixture
def calls(monkeypatch):
    """The model, the sources and the outputs of each call of `generate`."""
    from transformers import GenerationMixin

    seen, generate = [], GenerationMixin.generate

    def recording(model, **batch):
        seen.append((model, batch["input_ids"], found := generate(model, **batch)))
        return found

    monkeypatch.setattr(GenerationMixin, "generate", recording)
    return seen


def taught_by(folder, *more):
    write_pairs("train.tsv", [("a cat.", "abc"), ("a dog.", "abc")])
    words = ["teacher=huggingface", f"teacher.name={folder}", "trainer.max_steps=1"]
    return toy(*words, "data.keep_overlap=true", "data.max_length=100", *more)


@pytest.mark.parametrize(
    ("family", "place", "source", "start"),
    [
        ("nllb", 0, "fra_Latn", ["</s>", "deu_Latn"]),
        ("m2m100", 0, "__fr__", ["</s>", "__de__"]),
        ("mbart50", 0, "fr_XX", ["</s>", "de_DE"]),
        ("mbart25", -1, "fr_XX", ["de_DE"]),
        ("marian", 0, ">>deu<<", ["</s>"]),
        ("bilingual", -1, "</s>", ["</s>"]),
    ],
)
def test_a_teacher_is_told_the_languages_of_the_corpus(
    family, place, source, start, teachers, calls
):
    from transformers import AutoTokenizer

    run = ablatory.train(*taught_by(teachers[family], "data.source=French", "data.target=de"))
    assert run["error"] is None
    [(model, sources, outputs)] = calls
    spelt = AutoTokenizer.from_pretrained(teachers[family]).convert_ids_to_tokens
    assert spelt(sources[0][sources[0] != 1].tolist())[place] == source
    assert [spelt(row[: len(start)].tolist()) for row in outputs] == [start] * 2
    assert model.dtype == torch.float32
    taught = Path(run["dir"], "distil/train.target.txt").read_text()
    assert (taught.count("\n"), any(code in taught for code in start)) == (2, False)


def test_a_checkpoints_own_search_and_lengths_count_for_nothing(teachers, calls):
    run = ablatory.train(*taught_by(teachers["bilingual"], "data.max_length=12"))
    [(_, _, outputs)] = calls
    assert (len(outputs), outputs.size(1) <= 14) == (2, True)
    used = json.loads(Path(run["dir"], "distil/step.json").read_text())["summary"]["generation"]
    assert (used["num_beams"], used["min_length"], used["max_new_tokens"]) == (1, 0, 13)


@pytest.mark.parametrize(
    ("task", "pairs", "warning"),
    [
        ("translation", 2, "1 too long for the teacher"),
        ("summarization", 3, "1 training sources were cut"),
    ],
)
def test_sources_that_the_teacher_cuts_are_counted(task, pairs, warning, teachers):
    words = taught_by(teachers["bilingual"], f"data.task={task}", "data.max_length=200")
    write_pairs("train.tsv", [("a cat.", "abc"), ("a dog.", "abc"), ("a cat " * 30, "abc")])
    results = ablatory.study(*words)
    assert any(warning in each for each in results["warnings"]), results["warnings"]
    assert ablatory.runs()["runs"][0]["data"]["train"] == pairs


@pytest.mark.parametrize(
    ("family", "overrides", "message"),
    [
        ("nllb", "", "does not name that language; set teacher.src_lang"),
        ("nllb", "data.source=en data.target=zh", "tgt_lang to one of zho_Hans, zho_Hant"),
        ("nllb", "data.source=en data.target=fi", "no code for 'fi'"),
        ("mbart50", "data.source=en teacher.tgt_lang=xx_DE", "unknown teacher.tgt_lang"),
        ("bilingual", "teacher.tgt_lang=de", "means nothing"),
    ],
)
def test_a_language_in_doubt_is_refused_before_any_work(family, overrides, message, teachers):
    with pytest.raises(InputError, match=message):
        plan(*taught_by(teachers[family], *overrides.split()))


def test_the_languages_are_a_part_of_the_id(teachers):
    def distil(*more):
        return plan(*taught_by(teachers["nllb"], "data.source=en", *more)).named_steps["distil"].id

    assert distil("data.target=de") == distil("teacher.tgt_lang=deu_Latn")
    assert distil("data.target=de") != distil("data.target=de", "teacher.tgt_lang=fr")
