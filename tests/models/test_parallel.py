import pytest
import torch
import torch.nn.functional as F
from builders import small_model
from torch.testing import assert_close

from ablatory.models.batching import pad
from ablatory.models.parallel.fertility import within
from ablatory.recipes.seq2seq.contract.subject import aligned_batch, sentences
from ablatory.search import Argmax, MaskPredict, NoisyParallel, translate
from ablatory.text.symbols import EOS, PAD

SOURCES = [[5, 6, 7, EOS], [8, 9, 10, 11, 12, 13, 14, EOS]]
BATCH = aligned_batch(sentences(9, 4), sentences(10, 5, seed=1))
FERTILITY = ["decoder=nat_fertility", "decoder.max_fertility=3"]


def encoded(*overrides):
    model = small_model(*overrides)
    return model.decoder, model.encoder(pad(SOURCES))


def test_tokens_are_copied_by_their_fertility():
    decoder, memory = encoded(*FERTILITY)
    slots = decoder.slots(memory, torch.tensor([[2, 0, 1, 1, 0, 0, 0, 0], [0] * 7 + [1]]))
    assert slots.tokens[~slots.padding].tolist() == [5, 5, 7, EOS, EOS]


def test_a_plan_is_never_empty_or_too_long():
    _, memory = encoded(*FERTILITY)
    plan = within(torch.tensor([[0, 0, 0, 0, 9, 9, 9, 9], [3] * 8]), memory, limit=7)
    assert plan.tolist() == [[0, 0, 0, 1, 0, 0, 0, 0], [3, 3, 1, 0, 0, 0, 0, 0]]


def test_all_zero_fertilities_are_counted():
    decoder, memory = encoded(*FERTILITY)
    decoder.plan(memory, 99)
    before = int(decoder.tally["zero_fertilities"])
    decoder.predictor.bias.data[0] = 1000
    assert decoder.plan(memory, 99).sum(1).tolist() == [1, 1]
    assert (before, decoder.tally["zero_fertilities"]) == (0, 2)


def test_sampled_and_average_plans_follow_the_predictor():
    decoder, memory = encoded(*FERTILITY)
    chances = decoder.fertility_log_probs(memory).exp()[1]
    plans = decoder.plans(memory, 99, 3000)[3000:]
    assert torch.equal(plans[0], decoder.plan(memory, 99)[1])
    assert_close(F.one_hot(plans, 4).float().mean(0), chances, atol=0.04, rtol=0)
    assert torch.equal(
        decoder.mean_plan(memory, 99)[1], (chances @ torch.arange(4.0)).round().long()
    )


@pytest.mark.parametrize(
    ("length", "copied"), [(1, [7]), (4, SOURCES[0]), (8, [5, 5, 6, 6, 7, 7, 3, 3])]
)
def test_uniform_copying_takes_no_padding(length, copied):
    decoder, memory = encoded("decoder=nat_length")
    slots = decoder.slots(memory, torch.tensor([length, 12]))
    assert slots.tokens[0, :length].tolist() == copied
    assert PAD not in slots.tokens


def test_lengths_from_1_to_300_are_learnt_and_none_is_clamped():
    model = small_model("decoder=nat_length", "data.max_length=300", "decoder.max_offset=300")
    batch = aligned_batch(sentences(1, 40, 300), sentences(300, 40, 1, seed=1))
    predictor, memory = model.decoder.predictor, model.encoder.requires_grad_(False)(batch.source)
    optimizer = torch.optim.Adam(predictor.parameters(), 0.2)
    for _ in range(100):
        optimizer.zero_grad()
        predictor.add_loss(torch.zeros(()), memory, batch)["loss"].backward()
        optimizer.step()
    assert model.decoder.plan(memory, 301).tolist() == batch.lengths.tolist() == [301, 41, 2]


@pytest.mark.parametrize("length", [0, 1])
def test_masking_always_picks_a_token(length):
    model, batch = (
        small_model("decoder=cmlm").train(),
        aligned_batch(sentences(2), sentences(length)),
    )
    assert all(0 < model(batch)["token"] < torch.inf for _ in range(30))


def test_a_length_beam_is_centred_on_the_likeliest():
    decoder, memory = encoded("decoder=nat_length")
    decoder.predictor.classify.bias.data[256 + 3] = 999
    assert decoder.plans(memory, 12, 5).tolist() == [7, 8, 6, 9, 5, 11, 12, 10, 12, 9]


@pytest.mark.parametrize("masked", [True, False])
def test_the_masked_diagonal_hides_a_slot_from_itself(masked):
    decoder, memory = encoded("decoder=nat_length", f"decoder.mask_diagonal={masked}")
    masks = []
    decoder.stack.layers[0].register_forward_pre_hook(lambda _, inputs: masks.append(inputs[2]))
    decoder.fill(memory, torch.tensor([1, 3]))
    diagonals = masks[0].expand(2, 1, 3, 3).diagonal(dim1=2, dim2=3)[:, 0].isinf().tolist()
    assert diagonals == [[False, True, True], [masked] * 3]


def test_positional_attention_weighs_by_position_alone():
    decoder, memory = encoded("decoder=nat_length")
    scores = []
    score = decoder.stack.layers[0].positional.attention.score
    score.register_forward_hook(lambda _, __, output: scores.append(output))
    decoder.fill(memory, torch.tensor([5, 5]))
    assert_close(*scores[0])
    assert scores[0].std(-1).min() > 0


def test_an_output_is_cut_at_its_first_end_token():
    assert small_model("decoder=nat_end").decoder.read([5, 6, EOS, 7, EOS]) == [5, 6]


@pytest.mark.parametrize("decoder", ["nat_ctc", "nat_end"])
def test_targets_that_do_not_fit_are_counted(decoder):
    batch = aligned_batch(sentences(1, 5), sentences(30, 5))
    assert small_model(f"decoder={decoder}")(batch)["too_long"] == 0.5


@pytest.mark.parametrize(("progress", "shown"), [(0.0, [5, 3]), (1.0, [3, 1])])
def test_glancing_shows_a_falling_share_of_the_mistakes(progress, shown, monkeypatch):
    model = small_model("decoder=nat_length", "decoder.glancing=true").train()
    seen, show = [], model.decoder.show
    monkeypatch.setattr(model.decoder, "first_pass", lambda *_: (None, -BATCH.target))
    monkeypatch.setattr(model.decoder, "show", lambda *x: seen.append(x[2]) or show(*x))
    model(BATCH._replace(progress=progress))
    assert seen[0].sum(1).tolist() == shown
    assert not seen[0][BATCH.target == PAD].any()


def test_both_passes_of_glancing_share_their_dropout():
    model = small_model("decoder=nat_ctc", "model.dropout=0.5").train()
    memory, decoder = model.encoder(BATCH.source), model.decoder
    slots = decoder.slots(memory, decoder.plan(memory, 99))
    assert_close(decoder.first_pass(memory, slots)[0], decoder.stack(memory, slots))


def test_mask_predict_masks_fewer_tokens_in_each_pass(monkeypatch):
    model, counts = small_model("decoder=cmlm"), []
    model.decoder.predictor.classify.bias.data[256 + 2] = 999
    refill = model.decoder.refill
    monkeypatch.setattr(
        model.decoder, "refill", lambda *x: counts.append(int(x[3].sum())) or refill(*x)
    )
    translate(model, MaskPredict(4, 1, dedup=False), SOURCES[1:], 50, 99)
    assert counts == [7, 5, 2]
    once = translate(model, MaskPredict(1, 1, dedup=False), SOURCES, 50, 99)
    assert once == translate(model, Argmax(False, 0), SOURCES, 50, 99)


def test_the_teacher_picks_among_the_samples():
    model, teacher, sources = small_model(*FERTILITY), small_model(seed=1), sentences(5, 6, 7, 8)

    def teachers_losses(search):
        outputs = translate(model, search, sources, 50, 99)
        pairs = zip(sources, outputs, strict=True)
        return torch.stack([teacher(aligned_batch([s], [[*t, EOS]]))["loss"] for s, t in pairs])

    plain = teachers_losses(Argmax(False, 0))
    assert_close(teachers_losses(NoisyParallel(teacher, 1, False)), plain)
    gain = plain - teachers_losses(NoisyParallel(teacher, 20, False))
    assert gain.min() > -1e-5
    assert gain.max() > 0.1


def test_repeats_and_blanks_change_only_when_asked():
    model = small_model("decoder=nat_ctc")
    blank, full = (translate(model, Argmax(False, x), SOURCES, 99, 99)[1] for x in (-999, 999))
    assert blank == [] != full
    model = small_model(*FERTILITY)
    plain, single = (
        translate(model, Argmax(x, 0), sentences(20), 99, 99)[0] for x in (False, True)
    )
    assert single == [x for at, x in enumerate(plain) if not at or plain[at - 1] != x] != plain
