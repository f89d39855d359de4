"""What training may minimise in place of a decoder's own loss."""

from itertools import permutations

import pytest
import torch
import torch.nn.functional as F
from builders import config_of, small_model
from torch.testing import assert_close

from ablatory import InputError
from ablatory.models import AutoregressiveDecoder
from ablatory.models.objectives import FineTuning, RDrop, WordLevel
from ablatory.recipes.seq2seq.contract.subject import SMALL, Subject, aligned_batch, sentences

BATCH = aligned_batch(sentences(9, 4), sentences(10, 5, seed=1))
FERTILITY = ["decoder=nat_fertility", "decoder.max_fertility=3"]


def test_rdrop_is_the_usual_loss_plus_the_divergence_of_two_passes():
    subject = Subject(config_of(*SMALL, "model.dropout=0.3"))
    model, batch = subject.model(), subject.batch()
    assert_close(RDrop(2.0)(model, batch, 0.1)["loss"], model(batch, 0.1)["loss"])

    torch.manual_seed(0)
    losses = RDrop(2.0)(model.train(), batch, 0.1)
    torch.manual_seed(0)
    both = model.decoder.log_probs(
        model.encoder(batch.source.repeat(2, 1)), batch.target.repeat(2, 1)
    )
    first, second = (each.flatten(0, 1)[batch.real] for each in both.chunk(2))
    ways = [
        F.kl_div(a, b, reduction="batchmean", log_target=True)
        for a, b in permutations([first, second])
    ]
    assert_close(losses["loss"] - losses["token"], 2.0 * sum(ways) / 2)


def test_rdrop_refuses_to_pass_over_a_decoders_own_loss():
    class Penalised(AutoregressiveDecoder):
        def loss(self, memory, batch, smoothing):
            return {"loss": super().loss(memory, batch, smoothing)["loss"] + memory.states.var()}

    model = Subject(config_of(*SMALL)).model()
    model.decoder.__class__ = Penalised
    with pytest.raises(InputError, match="Penalised's own `loss`"):
        RDrop(2.0)(model, BATCH, 0.1)


@pytest.mark.parametrize("decoder", ["at", "lstm", "cnn"])
def test_rdrop_fuses_nothing_for_a_decoder_with_chances_of_its_own(decoder):
    subject = Subject(config_of(*SMALL, "model.dropout=0.3", f"decoder={decoder}"))
    model, batch, asked = subject.model().train(), subject.batch(), []

    def outcome():
        torch.manual_seed(0)
        losses = RDrop(2.0)(model, batch, 0.1)
        return losses, torch.autograd.grad(losses["loss"], model.parameters(), allow_unused=True)

    assert model.decoder.predicts_by_words
    fused, log_probs = outcome(), model.decoder.log_probs
    model.decoder.log_probs = lambda memory, x: asked.append(len(x)) or log_probs(memory, x)
    assert_close(fused, outcome())
    assert asked == [2 * len(batch.target)]


def test_word_level_distillation_has_no_gradient_at_the_teacher():
    student, teacher = small_model(), small_model()
    assert_close(WordLevel(teacher, 0.0)(student, BATCH, 0.1), student(BATCH, 0.1))
    for model, moves in ((student, False), (small_model(seed=1), True)):
        WordLevel(teacher, 1.0)(model, BATCH, 0.1)["loss"].backward()
        assert (model.decoder.words.weight.grad.norm() > 1e-3) == moves


def test_reinforce_moves_fertilities_towards_what_the_teacher_likes(monkeypatch):
    torch.manual_seed(0)
    model = small_model(*FERTILITY)
    monkeypatch.setattr(FineTuning, "surprise", lambda *x: (x[-1] != 2).float().mean(1))
    optimizer = torch.optim.Adam(model.decoder.predictor.parameters(), 0.1)
    batch = aligned_batch(sentences(*[3] * 32), sentences(*[3] * 32))
    for _ in range(40):
        optimizer.zero_grad()
        FineTuning(model, weight=1.0, limit=99)(model, batch, 0.0)["loss"].backward()
        optimizer.step()
    assert (model.decoder.plan(model.encoder(batch.source), 99) == 2).float().mean() > 0.9


def test_fine_tuning_lowers_the_teachers_surprise():
    model, objective = small_model(*FERTILITY), FineTuning(small_model(seed=1), 1.0, 99)
    optimizer, found = torch.optim.Adam(model.parameters(), 0.01), []
    for _ in range(15):
        optimizer.zero_grad()
        losses = objective(model, BATCH, 0.1)
        losses["loss"].backward()
        optimizer.step()
        found.append(losses["surprise"].item())
    assert found[-1] < 0.8 * found[0]
