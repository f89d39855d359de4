"""Speculative decoding, sampling, minimum risk, diffusion, and lists of candidates."""

import math
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import sacrebleu
import torch
from builders import command_line, config_of, plan, small_model, toy

import ablatory
from ablatory.metrics import Bleu, Conventions
from ablatory.models import EOS
from ablatory.models.batching import make_batch, pad
from ablatory.recipes.seq2seq.contract.subject import sentences
from ablatory.recipes.seq2seq.steps.score import symptoms
from ablatory.recipes.seq2seq.translator import _utilities
from ablatory.search import Beam, Denoise, Greedy, Sample, Speculative, translate
from ablatory.search.speculative import Drafter

SOURCES = sentences(3, 9, 1, 6, 6)
LIMITS = {"max_ratio": 1.5, "max_extra": 2}


def passes_of(model, search, sources=SOURCES):
    model.decoder.tally.clear()
    return translate(model, search, sources, 12), int(model.decoder.tally["passes"])


def drafting(change):
    def search(model, source, max_length):
        return list(map(change, Greedy(**LIMITS)(model, source, max_length)))

    return search


@pytest.mark.slow
@pytest.mark.parametrize("words", ["", "decoder=lstm", "decoder=pointer_generator", "encoder=none"])
@pytest.mark.parametrize("block", [1, 3, 25])
def test_speculative_decoding_writes_what_greedy_search_does(words, block):
    model, twin = (small_model(*words.split()).double() for _ in range(2))
    if "lstm" in words or "pointer" in words:  # these compute in float32
        model, twin = model.float(), twin.float()
    wanted, usual = passes_of(model, Greedy(**LIMITS))
    drafts = [None, list, lambda x: [], lambda x: [5, *x], lambda x: x[1:], lambda x: [*x, *x]]
    for change in drafts:
        helper = change and Drafter(twin, drafting(change))
        found, passes = passes_of(model, Speculative(helper, block, **LIMITS))
        assert (found, passes <= usual) == (wanted, True)
        if change is list and block == 25:
            assert passes == len(SOURCES)


def test_an_empty_draft_is_counted():
    model = small_model()
    passes_of(model, Speculative(Drafter(small_model(), drafting(lambda x: [])), 9, **LIMITS))
    assert model.decoder.tally["empty_drafts"] == len(SOURCES)


def sampler(temperature=1.0, top_k=0, top_p=1.0, seed=0):
    return Sample(temperature=temperature, top_k=top_k, top_p=top_p, seed=seed, **LIMITS)


def test_a_sample_depends_on_its_source_and_seed_alone():
    model = small_model()
    together = translate(model, sampler(), SOURCES, 12)
    assert together == [translate(model, sampler(), [x], 12)[0] for x in SOURCES]
    assert together != translate(model, sampler(seed=1), SOURCES, 12)
    greedy = translate(model, Greedy(**LIMITS), SOURCES, 12)
    for narrow in (sampler(top_k=1), sampler(top_p=1e-6), sampler(temperature=1e-4)):
        assert translate(model, narrow, SOURCES, 12) == greedy


@pytest.mark.parametrize(
    ("settings", "wanted"),
    [
        ({}, [0.1, 0.5, 0, 0.15, 0.25]),
        ({"top_k": 2}, [0, 2 / 3, 0, 0, 1 / 3]),
        ({"top_p": 0.8}, [0, 0.5 / 0.9, 0, 0.15 / 0.9, 0.25 / 0.9]),
        ({"temperature": 0.5}, np.array([0.01, 0.25, 0, 0.0225, 0.0625]) / 0.345),
    ],
)
def test_tokens_are_drawn_with_their_probabilities(settings, wanted):
    log_probs = torch.tensor([0.1, 0.5, 0, 0.15, 0.25]).log().expand(1000, -1)
    counts = Counter(sampler(**settings)._token(log_probs, torch.arange(1000) / 1000).tolist())
    assert [counts[token] / 1000 for token in range(5)] == pytest.approx(wanted, abs=0.002)


@pytest.mark.parametrize("search", [Beam(4, 1.0, **LIMITS), sampler()])
@torch.inference_mode()
def test_a_candidates_score_is_its_mean_log_probability(search):
    model = small_model()
    for source, own in zip(SOURCES, search.ranked(model, pad(SOURCES), 12, 3), strict=True):
        losses = [model(make_batch([source], [[*x.tokens, EOS]]))["loss"].item() for x in own]
        assert [-x.score for x in own] == pytest.approx(sorted(losses), abs=1e-4)
        assert len(own) == 3


def unmasking(*words):
    config = config_of("decoder=diffusion", *words, "search.samples=1")
    model, seen = small_model("decoder=diffusion"), []
    model.decoder.plans = lambda memory, *_: torch.full([len(memory.states)], 8)
    refill = model.decoder.refill
    model.decoder.refill = lambda *x: seen.append(x[-1][0].tolist()) or refill(*x)
    _, passes = passes_of(model, config.search.build(), SOURCES[:1])
    assert passes == 1 + len(seen)
    return seen


@pytest.mark.parametrize("refresh", [True, False])
def test_denoising_leaves_a_cosine_share_masked(refresh):
    seen = unmasking("search.iterations=4", f"search.refresh={refresh}")
    assert list(map(sum, seen)) == [int(8 * math.cos(math.pi * step / 8)) for step in (1, 2, 3)]
    assert unmasking("search.iterations=1") == []


@pytest.mark.parametrize(("refresh", "wanted"), [(True, [1, 3]), (False, [0, 3])])
def test_denoising_masks_the_least_sure_and_only_with_refresh_a_filled_slot(refresh, wanted):
    scores, masked = torch.tensor([[-2.0, -9, -1, -3]]), torch.tensor([[True, False, True, True]])
    search = Denoise(iterations=4, samples=1, block=0, refresh=refresh, dedup=False)
    found = search.masks_after(torch.tensor([[2]]), scores, torch.ones_like(masked), masked)
    assert found[0].nonzero()[:, 0].tolist() == wanted


@pytest.mark.parametrize("search", ["denoise", "threshold", "mask_predict"])
def test_an_output_that_is_never_more_than_end_tokens_is_an_empty_line_and_is_counted(search):
    model = small_model("decoder=diffusion")
    logits = model.decoder.words.logits
    model.decoder.words.logits = lambda x: logits(x).index_fill(-1, torch.tensor(EOS), 1e4)
    outputs = translate(
        model, config_of("decoder=diffusion", f"search={search}").search.build(), SOURCES, 12
    )
    assert outputs == [[]] * len(SOURCES)
    assert symptoms(["", "a"], ["x", "y"], ["a", "a"], {})["empty"] == 1


def test_minimum_risk_takes_sentence_bleu_so_that_short_outputs_can_agree():
    outputs = ["a red cat", "a red cat", "a cat", "cat", "dog", "", "the red cat sits down"]
    metric, wanted = Bleu(Conventions("13a", ideographic=False)), "a red cat"
    by_number = SimpleNamespace(decode=lambda tokens: outputs[tokens[0]])
    [utilities] = _utilities(metric, by_number, [[0, EOS]], [[[x] for x in range(len(outputs))]])
    scores = utilities[:, outputs.index(wanted)]
    assert scores == pytest.approx([sacrebleu.sentence_bleu(x, [wanted]).score for x in outputs])


def test_a_threshold_that_nothing_reaches_fills_one_slot_a_pass_and_block_by_block():
    seen = unmasking("search=threshold", "search.threshold=1", "search.block=3")
    assert list(map(sum, seen)) == [7, 6, 5, 4, 3, 2, 1]
    assert (seen[2], seen[5]) == ([False] * 3 + [True] * 5, [False] * 6 + [True] * 2)
    assert len(unmasking("search=threshold", "search.threshold=1e-9", "search.block=3")) == 2


def test_the_diffusion_loss_bounds_what_all_masks_cost():
    """A model that ignores its input has the same loss at any mask, so 1 / rate is unbiased."""
    model = small_model("decoder=diffusion", "decoder.objective=llada")
    model.decoder.stack.norm.weight.data.zero_()
    batch = make_batch([[5, 3]] * 3000, [[7, 8, 9, 10, 11, 12, 3]] * 3000)
    whole, bound = model.eval()(batch)["token"], model.train()(batch)["token"]
    assert bound.item() == pytest.approx(whole.item(), rel=0.05)
    model.decoder.objective = "rdm"
    assert model(batch)["token"].item() == pytest.approx(whole.item() * 0.1768, rel=0.05)


TRAINED = ["trainer.max_steps=40", "optim.lr=0.02"]


@pytest.mark.slow
@pytest.mark.usefixtures("inline")
def test_a_drafter_is_planned_with_the_run_or_taken_from_the_store():
    greedy = ablatory.train(*toy(*TRAINED))
    wanted = Path(greedy["hypotheses"]).read_text()
    planned = ablatory.train(
        *toy(*TRAINED, "search=speculative", "search.overrides={decoder:nat_ctc,teacher:at}")
    )
    ctc = ablatory.train(*toy(*TRAINED, "decoder=nat_ctc", "teacher=at"))
    assert (planned["steps"]["ran"].count("train"), "train" in ctc["steps"]["ran"]) == (1, False)
    named = [*toy(*TRAINED), "search=speculative", f"search.drafter={ctc['id']}"]
    for run in (planned, ablatory.train(*named)):
        assert Path(run["hypotheses"]).read_text() == wanted
        assert run["outputs"]["passes"] * run["outputs"]["accepted"] == pytest.approx(
            greedy["outputs"]["passes"]
        )
    lines = [line.split("\t")[0] for line in Path("test.tsv").read_text().splitlines()]
    assert ablatory.generate(planned["id"], lines=lines) == wanted.splitlines()
    assert ablatory.generate(greedy["id"], *named[-2:], lines=lines) == wanted.splitlines()

    for other in (
        named,
        [*toy("search=speculative", "search.overrides={tokenizer.vocab_size:99}")],
    ):
        with pytest.raises(ablatory.InputError, match="another vocabulary"):
            plan(*other, "tokenizer.vocab_size=150")


@pytest.mark.slow
@pytest.mark.usefixtures("inline")
def test_minimum_risk_and_lists_of_candidates():
    run = ablatory.train(*toy(*TRAINED, "search=mbr", "search.samples=5"))["id"]
    lines = ["a lion sees a cat.", "", "the baker sleeps."]
    samples = ablatory.generate(
        run, "search=sample", "search.temperature=0.5", lines=lines, nbest=5
    )
    ranked = ablatory.generate(run, lines=lines, nbest=5)
    assert [len(own) for own in samples] == [5, 0, 5]
    for each in ranked[0]:
        scores = [sacrebleu.sentence_chrf(each["text"], [x["text"]]).score for x in samples[0]]
        assert each["score"] == pytest.approx(np.mean(scores))
    assert ablatory.generate(run, lines=lines) == [ranked[0][0]["text"], "", ranked[2][0]["text"]]
    printed = command_line("generate", run, "search=greedy", "--nbest", "2", input="\n".join(lines))
    assert [line.split("\t")[0] for line in printed.stdout.splitlines()] == ["1", "1", "3", "3"]
