"""Fine-tuning, on tiny models with random weights and on two small ones from the hub."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import yaml
from builders import TOY_MODEL, plan, toy, weights_of
from hub_models import FAMILIES, from_the_hub, save_tiny_model

import ablatory
from ablatory import InputError
from ablatory.engine.provenance import other_libraries
from ablatory.models.batching import make_batch
from ablatory.models.pretrained.model import PretrainedModel
from ablatory.search import Beam, Greedy, translate
from ablatory.text import demo
from ablatory.text.hub_vocabulary import HubVocabulary
from ablatory.training.callback import ValidateAndCheckpoint

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("inline")]

SOURCES = ["a cat.", "the old dog sees a small cat.", "the dog runs."]
TARGETS = ["a dog sees the cat.", "a cat.", "the old cat runs."]
LANGUAGES = "data.source=fr", "data.target=de"


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return {x: save_tiny_model(x, tmp_path_factory.mktemp(x)) for x in FAMILIES}


def tuning(name, *more):
    words = [x for x in toy() if x not in TOY_MODEL and not x.startswith("tokenizer")]
    return [*words, "model=pretrained", f"model.name={name}", "data.max_length=90", *more]


def built(name, *more):
    settings = plan(*tuning(name, *more)).config.pretrained
    vocabulary = HubVocabulary.of(settings)
    return PretrainedModel(settings, vocabulary, trains=True).eval(), vocabulary


def own_inputs(vocabulary, source):
    """One source as the model's documentation would put it, with the options of `generate`."""
    tokenizer, settings, options = vocabulary.tokenizer, vocabulary.settings, {}
    text = (settings.prefix or "") + source
    if vocabulary.is_causal:
        text += settings.separator
    elif type(tokenizer).__name__ == "MarianTokenizer":
        text = f">>deu<< {text}"
    elif type(tokenizer).__name__ == "MBartTokenizer":
        options = {"decoder_start_token_id": tokenizer.convert_tokens_to_ids("de_DE")}
    elif settings.tgt_lang:
        code = {"de": "__de__"}.get(settings.tgt_lang, settings.tgt_lang)
        options = {"forced_bos_token_id": tokenizer.convert_tokens_to_ids(code)}
    return tokenizer([text], return_tensors="pt")["input_ids"], options


def own_greedy(network, vocabulary, source, most):
    ids, options = own_inputs(vocabulary, source)
    most += "forced_bos_token_id" in options
    options |= {"max_new_tokens": most, "forced_eos_token_id": None, "do_sample": False}
    [found] = network.generate(ids, attention_mask=torch.ones_like(ids), num_beams=1, **options)
    given = ids.size(1) if vocabulary.is_causal else 1 + ("forced_bos_token_id" in options)
    return vocabulary.decode([4 + x for x in found[given:].tolist()])


@pytest.mark.parametrize("family", FAMILIES)
def test_a_batch_is_searched_as_transformers_searches_each_line(family, models):
    model, vocabulary = built(models[family], *LANGUAGES)
    sources, network = vocabulary.encode(SOURCES), model.decoder.network
    expected = [own_greedy(network, vocabulary, x, 8) for x in SOURCES]
    assert len(set(expected)) > 1
    for search in Greedy(0, 8), Beam(1, 1.0, 0, 8):
        assert list(map(vocabulary.decode, translate(model, search, sources, 8))) == expected
    wide = Beam(3, 1.0, 0.3, 3)
    alone = [translate(model, wide, [x], 12)[0] for x in sources]
    assert translate(model, wide, sources, 12) == alone


@pytest.mark.parametrize("family", FAMILIES)
@torch.no_grad()
def test_the_loss_is_that_of_transformers_on_the_targets_tokens(family, models):
    model, vocabulary = built(models[family], *LANGUAGES)
    tokenizer, network, losses = vocabulary.tokenizer, model.decoder.network, []
    for source, target in zip(SOURCES, TARGETS, strict=True):
        ids, options = own_inputs(vocabulary, source)
        if vocabulary.is_causal:
            labels = torch.tensor([[*tokenizer(target)["input_ids"], tokenizer.eos_token_id]])
            logits = network(torch.cat([ids, labels], 1)).logits[0, ids.size(1) - 1 : -1]
        else:
            labels = tokenizer(text_target=[target], return_tensors="pt")["input_ids"]
            logits = network(ids, labels=labels).logits[0]
        each = torch.nn.functional.cross_entropy(logits, labels[0], reduction="none")
        # A language's token is given, not predicted.
        losses.append(each["forced_bos_token_id" in options : -1 if family == "mbart25" else None])
    batch = make_batch(vocabulary.encode(SOURCES), vocabulary.encode_targets(TARGETS, SOURCES))
    assert model(batch)["loss"] == pytest.approx(torch.cat(losses).mean().item(), rel=1e-4)


@pytest.mark.parametrize("family", ["t5", "gpt2"])
def test_a_study_of_lora_frozen_parts_and_an_untrained_row(family, models):
    frozen = "encoder" if family == "t5" else "'h.0'"
    base = [word.split("=") for word in tuning(models[family])]
    Path("s.yaml").write_text(
        "rows:\n  untrained: {trainer.max_steps: 0}\n  lora: {model.lora_rank: 2}\n"
        f"  frozen: {{model.freeze: [{frozen}]}}\n  whole: {{}}\nseeds: [1, 2]\n"
        f"base: {json.dumps({key: yaml.safe_load(value) for key, value in base})}\n"
    )
    results = ablatory.study("s.yaml")
    untrained, lora, part, whole = rows = results["rows"]
    assert [row["seeds"] for row in rows] == [[None], [1, 2], [1, 2], [1, 2]]
    trainable = [row["trainable_parameters"] for row in rows]
    assert 0 == trainable[0] < trainable[1] < trainable[2] < trainable[3] == whole["parameters"]
    assert lora["parameters"] - trainable[1] == untrained["parameters"] == part["parameters"]
    assert whole["valid"]["loss"] < untrained["valid"]["loss"] > lora["valid"]["loss"]
    assert "Trainable" in Path(results["report"], "report.md").read_text()
    assert not [x for x in results["warnings"] if "one seed" in x or "collapsed" in x]
    assert ablatory.report(results["report"])["rows"] == rows

    sources = [source for source, _ in demo.generate(200)["test"][:15]]
    for row, count in zip(rows, trainable, strict=True):
        run = ablatory.runs("show", row["runs"][0])
        assert sum(each.numel() for each in weights_of(run).values()) == count
        written = Path(run["hypotheses"]).read_text().splitlines()
        assert ablatory.generate(run["id"], lines=sources) == written


def test_merged_adapters_decode_as_they_were_validated(models):
    run = ablatory.train(*tuning(models["t5"], "model.lora_rank=2", "optim.lr=0.05"))
    summary = json.loads(Path(run["dir"], "train/step.json").read_text())["summary"]
    [kept] = [x for x in summary["curve"] if x["update"] in summary["checkpoints"]]
    untrained = ablatory.train(*tuning(models["t5"], "trainer.max_steps=0"))
    assert kept["valid/chrf"] == run["valid"]["chrf"] != untrained["valid"]["chrf"]


def test_a_stopped_run_resumes_exactly(models, monkeypatch):
    words = tuning(models["gpt2"], "model.lora_rank=2", "model.dropout=0.2")
    unbroken = weights_of(ablatory.train(*words))
    shutil.rmtree("runs")
    after_update, updates = ValidateAndCheckpoint._after_update, []

    def stopping(callback, trainer):
        updates.append(callback.history.updates)
        callback.interrupted = updates[-1] == 3
        after_update(callback, trainer)

    monkeypatch.setattr(ValidateAndCheckpoint, "_after_update", stopping)
    with pytest.raises(KeyboardInterrupt):
        ablatory.train(*words)
    torch.testing.assert_close(weights_of(ablatory.train(*words)), unbroken, rtol=0, atol=0)
    assert updates == [1, 2, 3, 4, 5, 6]


def test_it_is_timed_teaches_a_student_and_is_trained_further(models):
    run = ablatory.train(*tuning(models["t5"], "model.lora_rank=2"))
    assert ablatory.compare(run["id"])["rows"][0]["speed"]["batch_1_ms"] > 0
    teacher = "teacher=run", f"teacher.id={run['id']}"
    student = ablatory.train(*toy("decoder=nat_ctc", *teacher, "data.max_length=90"))
    sources, taught = (
        Path(student["dir"], f"distil/train.{side}.txt").read_text().splitlines()
        for side in ("source", "target")
    )
    assert taught[:20] == ablatory.generate(run["id"], lines=sources)[:20]
    for taught_by, outdating in ((run, ["transformers 0.1"]), (ablatory.train(*toy()), [])):
        words = toy("teacher=run", f"teacher.id={taught_by['id']}", "data.max_length=90")
        distil = plan(*words).named_steps["distil"]
        assert other_libraries(distil, {"transformers": "0.1"}) == outdating
    child = tuning(models["t5"], f"trainer.init_from={run['id']}")
    assert ablatory.train(*child, "model.lora_rank=2")["valid"]["loss"] < run["valid"]["loss"]
    with pytest.raises(InputError, match=r"model\.lora_rank=2"):
        plan(*child)


def test_a_folder_counts_by_its_files(models):
    shutil.copytree(models["t5"], "mine")
    run = ablatory.train(*tuning("mine", "trainer.max_steps=0"))
    assert "model.revision=files-" in run["command"]
    assert plan(*tuning("mine", "trainer.max_steps=0", "seed=2", "optim.lr=1.0")).id == run["id"]
    Path("mine/config.json").write_text(Path("mine/config.json").read_text() + "\n")
    assert plan(*tuning("mine", "trainer.max_steps=0")).id != run["id"]
    with pytest.raises(InputError, match="does not hold the revision"):
        ablatory.generate(run["id"], lines=["a"])


@pytest.mark.parametrize(
    ("family", "words", "message"),
    [
        ("t5", "model.name=null", "needs model.name"),
        ("t5", "model.name=./absent", "neither a folder nor a name"),
        ("t5", "model.lora_rank=2 model.lora_targets=[q,vv]", "'vv'; did you mean 'v'"),
        ("t5", "model.lora_rank=2 model.lora_targets=lm_head", "unknown layer"),
        ("t5", "model.freeze=encodr", "did you mean 'encoder'"),
        ("t5", "model.freeze=[encoder,decoder]", "nothing to train"),
        ("t5", "model.lora_rank=-1", "model.lora_rank=-1 is not valid"),
        ("t5", "model.width=64", "key of model="),
        ("t5", "attention.heads=2", "does not apply to model=pretrained"),
        ("t5", "tokenizer=char", "has its own tokenizer"),
        ("t5", "decoder=nat_ctc", "use teacher=run"),
        ("t5", "optim.rdrop=1.0", "optim.rdrop does not apply"),
        ("t5", "trainer=gpu trainer.precision=16-mixed", "overflows"),
        ("gpt2", "data.max_length=120", "data.max_length=99 or less"),
        ("nllb", "", "set model.src_lang"),
    ],
)
def test_a_mistake_is_refused_before_any_work(family, words, message, models):
    with pytest.raises(InputError, match=message):
        plan(*tuning(models[family], *words.split()))


def test_a_model_that_writes_no_text_and_a_missing_extra_are_refused(models, monkeypatch):
    from transformers import BertConfig

    shutil.copytree(models["gpt2"], "bert")
    BertConfig().save_pretrained("bert")
    with pytest.raises(InputError, match="bert model, which does not write text"):
        plan(*tuning("bert"))
    monkeypatch.setattr("ablatory.errors.find_spec", lambda x: None if x == "peft" else x)
    with pytest.raises(InputError, match="needs peft"):
        plan(*tuning(models["t5"], "model.lora_rank=2"))


@pytest.mark.parametrize("name", ["google-t5/t5-small", "distilbert/distilgpt2"])
def test_a_model_from_the_hub_is_pinned_and_writes_what_transformers_writes(name):
    lines = ["The house is wonderful.", "Two young men are playing football near a lake.", "Hi"]
    words = from_the_hub(name), "data.source=en", "data.target=de", "model.lora_rank=4"
    words += ("model.separator=' It'",)
    config = plan(*tuning(*words)).config
    assert len(config.model.revision) == 40
    is_t5 = "t5" in name
    assert config.model.prefix == ("translate English to German: " if is_t5 else None)
    assert config.optim.lr == (3e-3 if is_t5 else 5e-4)
    model, vocabulary = built(*words)
    found = translate(model, Greedy(0, 15), vocabulary.encode(lines), 15)
    expected = [own_greedy(model.decoder.network, vocabulary, x, 15) for x in lines]
    assert list(map(vocabulary.decode, found)) == expected
    assert all(expected)
