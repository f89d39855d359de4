"""Each check takes a subject, and raises if its promise is broken."""

import io
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.testing import assert_close

from ablatory.models.sequential.base import shifted
from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.recipes.seq2seq.contract.subject import VOCABULARY, Subject, aligned_batch, gradients
from ablatory.search import translate
from ablatory.search.stepwise import begin
from ablatory.text.symbols import PAD

MOST_UPDATES = 400


def padding_and_neighbours_change_nothing(subject: Subject) -> None:
    model, batch = subject.model(), subject.batch()
    alone = [
        model(aligned_batch([source], [target]).to(subject.device))["loss"] * len(target)
        for source, target in zip(*subject.examples(), strict=True)
    ]
    assert_close(model(batch)["loss"] * len(batch.real), sum(alone))


def it_survives_saving_and_loading(subject: Subject) -> None:
    model, other, file = subject.model(), subject.model(seed=1), io.BytesIO()
    torch.save(model.state_dict(), file)
    file.seek(0)
    other.load_state_dict(torch.load(file))
    rounding = 0 if subject.device.type == "cpu" else 1e-5  # a GPU adds in no fixed order
    losses = (each(subject.batch())["loss"] for each in (other, model))
    assert_close(*losses, rtol=rounding, atol=0)


def it_trains_in_mixed_precision(subject: Subject) -> None:
    model, batch = subject.model(), subject.batch()
    with torch.autocast(subject.device.type, subject.half):
        mixed = model(batch, 0.1)["loss"]
        training = model.train()(batch, 0.1)["loss"]
    assert_close(mixed.float(), model.eval()(batch, 0.1)["loss"], rtol=0.03, atol=0)
    _require_finite(gradients(model, training))


def extreme_lengths_give_finite_gradients(subject: Subject) -> None:
    model = subject.model().train()
    for lengths in ((1, 1), (1, 0), (0, 1), (1, 60), (40, 1)):
        _require_finite(gradients(model, model(subject.batch(lengths), 0.1)["loss"]))


def it_learns_a_few_pairs(subject: Subject) -> None:
    if not any(_learns(subject, rate) for rate in (0.01, 0.002)):
        raise AssertionError(f"its searches miss three pairs after {MOST_UPDATES} updates on them")


def its_steps_give_the_loss_of_one_pass(subject: Subject) -> None:
    """Check that its cache is right, and that the one pass cannot see the future."""
    model, batch = subject.model(), subject.batch()
    decoder, state = begin(model, batch.source)
    logits = torch.stack([decoder.step(tokens, state) for tokens in shifted(batch.target).T], 1)
    smoothing = 0.1 if logits.isfinite().all() else 0.0  # it cannot fall on what is ruled out
    stepwise = F.cross_entropy(logits.mT, batch.target, ignore_index=PAD, label_smoothing=smoothing)
    losses = model(batch, smoothing)
    at_once = losses.get("token", losses["loss"])
    assert_close(gradients(model, stepwise), gradients(model, at_once), atol=1e-4, rtol=1e-3)


def its_state_follows_a_reordering(subject: Subject) -> None:
    model, batch = subject.model(), subject.batch()
    rows, unmoved = torch.tensor([[1, 1, 0], [0, 1, 2]], device=subject.device)
    inputs = shifted(batch.target)

    def third_step(before: Tensor, after: Tensor) -> Tensor:
        decoder, state = begin(model, batch.source[before])
        decoder.step(inputs[before, 0], state)
        decoder.step(inputs[before, 1], state)
        return decoder.step(inputs[before, 2][after], state.select(after))

    assert_close(
        third_step(unmoved, rows),
        third_step(rows, unmoved),
        msg=lambda detail: f"`select` leaves a part of the state in its old order\n{detail}",
    )


def it_imitates_a_teacher(subject: Subject) -> None:
    model, batch = subject.model(), subject.batch()
    teacher = torch.randn(len(batch.real), VOCABULARY, device=subject.device).softmax(-1)
    taught = batch._replace(teacher=teacher, teacher_weight=0.5)
    if torch.isclose(model(batch)["loss"], model(taught)["loss"]):
        raise AssertionError("it provides `token_loss`, but its loss ignores `batch.teacher`")


def without_attention_it_reads_the_summary_alone(subject: Subject) -> None:
    model, batch = subject.without_attention().model(), subject.batch()
    memory = model.encoder(batch.source)
    blurred = memory._replace(states=torch.randn_like(memory.states), summary=memory.summarised())
    before, after = (model.decoder.loss(each, batch, 0.0)["loss"] for each in (memory, blurred))
    if not torch.isclose(before, after):
        raise AssertionError(
            "it provides `reads_summary`, but reads the states; take them from `memory.seen_by`"
        )


def checks_for(config: RunConfig) -> list[Callable[[Subject], None]]:
    promises = set(config.decoder.provides)
    # A pointer has to see what it points at.
    if "points" in config.decoder.needs or config.own_model.is_decoder_only:
        promises.discard("reads_summary")
    by_promise = {
        "stepwise": [its_steps_give_the_loss_of_one_pass, its_state_follows_a_reordering],
        "token_loss": [it_imitates_a_teacher],
        "reads_summary": [without_attention_it_reads_the_summary_alone],
    }
    return [
        padding_and_neighbours_change_nothing,
        *(check for word, checks in by_promise.items() if word in promises for check in checks),
        it_survives_saving_and_loading,
        it_trains_in_mixed_precision,
        extreme_lengths_give_finite_gradients,
        it_learns_a_few_pairs,
    ]


def _learns(subject: Subject, rate: float) -> bool:
    model, batch, (sources, targets) = subject.fresh(), subject.batch(), subject.examples()
    optimizer, wanted = torch.optim.Adam(model.parameters(), rate), [x[:-1] for x in targets]
    searches = [x.build() for x in (subject.config.decoder.validate_with, subject.config.search)]
    longest = max(map(len, targets))
    for update in range(1, MOST_UPDATES + 1):
        optimizer.zero_grad()
        model.train()(batch._replace(progress=update / MOST_UPDATES))["loss"].backward()
        optimizer.step()
        if update % 10 == 0 and all(
            translate(model.eval(), x, sources, longest) == wanted for x in searches
        ):
            return True
    return False


def _require_finite(found: list[Tensor]) -> None:
    if not all(each.isfinite().all() for each in found):
        raise AssertionError("the loss or a gradient is not finite")
