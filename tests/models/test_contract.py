"""What every packaged encoder, decoder, position encoding and attention score must do."""

import pytest
import torch
import torch.nn.functional as F
from builders import SMALL, VOCABULARY, aligned_batch, config_of, options, sentences, small_model
from torch.testing import assert_close

from ablatory.corpora.symbols import BOS
from ablatory.models import build_model
from ablatory.models.batching import make_batch, pad
from ablatory.nn import kernels
from ablatory.search import translate

GROUPS = ("positions", "attention", "encoder", "decoder")
VARIANTS = [
    *(f"{group}={option}" for group in GROUPS for option in options(group)),
    "decoder=nat_fertility decoder.mask_diagonal=false decoder.positional_attention=false",
    *(f"decoder={kind} decoder.glancing=true" for kind in ("nat_fertility", "nat_end", "nat_ctc")),
    "decoder=nat_ctc positions=rope",
    "model.norm=post",
    "attention.heads=1",
    "attention.kv_heads=1",
    "positions=rope attention.kv_heads=2",
]
SOURCES, TARGETS = sentences(3, 9, 1), sentences(7, 2, 4, seed=1)
BATCH = aligned_batch(SOURCES, TARGETS)
stepwise = pytest.mark.parametrize(
    "variant",
    [x for x in VARIANTS if "stepwise" in config_of(*x.split()).decoder.provides],
    indirect=True,
)


@pytest.fixture(params=VARIANTS)
def variant(request):
    return request.param.split()


@pytest.fixture
def model(variant):
    return small_model(*variant)


def gradients(model, batch=BATCH):
    loss = model(batch, 0.1)["loss"]
    return [loss, *torch.autograd.grad(loss, list(model.parameters()), materialize_grads=True)]


def test_padding_and_neighbours_change_nothing(model):
    alone = [
        model(aligned_batch([s], [t]))["loss"] * len(t)
        for s, t in zip(SOURCES, TARGETS, strict=True)
    ]
    assert_close(model(BATCH)["loss"] * len(BATCH.real), sum(alone))


@stepwise
def test_cached_steps_give_the_loss_of_one_pass(model):
    """This also shows that the one pass cannot see the future."""
    state = model.decoder.start(model.encoder(BATCH.source))
    inputs = F.pad(BATCH.target[:, :-1], (1, 0), value=BOS)
    logits = torch.stack([model.decoder.step(tokens, state) for tokens in inputs.T], 1)
    loss = F.cross_entropy(logits.mT, BATCH.target, ignore_index=0, label_smoothing=0.1)
    stepwise = [loss, *torch.autograd.grad(loss, list(model.parameters()))]
    assert_close(stepwise, gradients(model), atol=1e-4, rtol=1e-3)


@stepwise
def test_the_state_follows_a_reordering(model):
    def third_step(sources, rows):
        state = model.decoder.start(model.encoder(pad(sources)))
        model.decoder.step(torch.full((3,), BOS), state)
        model.decoder.step(pad(sources)[:, 0], state)
        return model.decoder.step(torch.full((3,), 5), state.select(torch.tensor(rows)))

    reordered = [SOURCES[1], SOURCES[1], SOURCES[0]]
    assert_close(third_step(SOURCES, [1, 1, 0]), third_step(reordered, [0, 1, 2]))


def test_the_gpus_kernels_compute_the_same(model, monkeypatch):
    plain = gradients(model)
    monkeypatch.setattr(kernels, "CPU", kernels.GPU)
    assert_close(gradients(model), plain, atol=1e-4, rtol=1e-3)


def test_it_runs_in_mixed_precision(model):
    with torch.autocast("cpu", torch.bfloat16):
        mixed = gradients(model)
    assert all(each.isfinite().all() for each in mixed)
    assert_close(mixed[0], gradients(model)[0], rtol=0.03, atol=0)


def test_it_survives_saving(model, variant, tmp_path):
    torch.save(model.state_dict(), tmp_path / "weights.pt")
    other = small_model(*variant, seed=1)
    other.load_state_dict(torch.load(tmp_path / "weights.pt"))
    assert torch.equal(other(BATCH)["loss"], model(BATCH)["loss"])


def test_it_learns_a_few_pairs(variant):
    torch.manual_seed(0)
    config, targets = (
        config_of(*SMALL, *variant),
        [[4, 5, 5, 6, 3], [7, 8, 9, 10, 11, 12, 3], [13, 3]],
    )
    model = build_model(config, VOCABULARY)
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(80):
        optimizer.zero_grad()
        model(aligned_batch(SOURCES, targets))["loss"].backward()
        optimizer.step()
    for search in (config.search, config.decoder.validate_with):
        assert translate(model.eval(), search.build(), SOURCES, 50, 100) == [
            t[:-1] for t in targets
        ]


@pytest.mark.parametrize(("source", "target"), [(1, 1), (1, 0), (0, 1), (1, 60), (40, 1)])
def test_extreme_lengths_give_finite_gradients(model, source, target):
    batch = aligned_batch(sentences(source), sentences(target))
    assert all(each.isfinite().all() for each in gradients(model.train(), batch))


def test_training_reaches_every_parameter_in_mixed_precision(model):
    with torch.autocast("cpu", torch.bfloat16):
        model.train()(BATCH)["loss"].backward()
    assert [name for name, each in model.named_parameters() if each.grad is None] == []


@pytest.mark.parametrize("positions", options("positions"))
def test_only_no_positions_is_blind_to_order(positions):
    model = small_model(f"positions={positions}")
    losses = [model(make_batch([s], TARGETS[:1]))["loss"] for s in ([5, 6, 7, 3], [7, 5, 6, 3])]
    assert torch.allclose(*losses, rtol=1e-5) == (positions == "none")


def test_the_head_count_leaves_the_size_alone():
    def size(*overrides):
        return sum(each.numel() for each in small_model(*overrides).parameters())

    assert size("attention.heads=1") == size("attention.heads=8") > size("attention.kv_heads=1")


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_a_gpu_computes_the_same(model):
    expected = gradients(model)
    found = gradients(model.cuda(), BATCH.to("cuda"))
    assert_close(found, expected, atol=1e-3, rtol=1e-2, check_device=False)
