"""Every packaged encoder, decoder, position encoding and attention score passes the contract."""

import pytest
import torch
from builders import config_of, options, small_model
from devices import COMPONENTS
from torch.testing import assert_close

from ablatory.models import BOS
from ablatory.models.batching import make_batch
from ablatory.models.sequential.base import shifted
from ablatory.nn import LayerCache, causal_mask, kernels
from ablatory.recipes.seq2seq.contract.checks import checks_for
from ablatory.recipes.seq2seq.contract.subject import SMALL, Subject, gradients
from ablatory.search.stepwise import begin

COMBINED = [
    "decoder=nat_fertility decoder.mask_diagonal=false decoder.positional_attention=false",
    *(f"decoder={kind} decoder.glancing=true" for kind in ("nat_fertility", "nat_end", "nat_ctc")),
    "decoder=nat_ctc positions=relative encoder=cnn encoder.kernel=4",
    "decoder=nat_fertility encoder=lstm model.tied_embeddings=decoder",
    "decoder=cmlm positions=complex encoder=ffn encoder.pooling=concat",
    "model.norm=post model.activation=gelu model.tied_embeddings=none attention.heads=1",
    "model.norm=none model.feed_forward=false model.shared_layers=true attention.kv_heads=1",
    "model.norm=post attention=dot attention.kv_heads=2 attention.key_width=20",
    "model.residual=false model.decoder_layers=1",
    "positions=rope attention.kv_heads=2 attention.key_width=6",
    "positions=t5 attention.encoder_heads=2 attention.decoder_heads=8 attention.cross_heads=1",
    "encoder=gru encoder.bidirectional=false encoder.self_attention=true positions=t5",
    "encoder=lstm decoder=lstm attention=none decoder.summary=every positions=none",
    "decoder=lstm attention=additive decoder.context=add decoder.input_feeding=true",
    "decoder=cnn attention=none encoder=ffn",
    "decoder=pointer_generator decoder.body=lstm decoder.coverage=true attention=additive",
    "data=delaunay decoder=pointer encoder=lstm decoder.body=gru decoder.glimpse=false search=beam",
    "data=tsp decoder=pointer search=beam",
    "data=convex_hull decoder=gru",
    "decoder=nat_dag search=viterbi decoder.copy_source=false decoder.glancing=false",
    "decoder=diffusion decoder.objective=llada search=threshold search.block=2",
    "encoder=none decoder.prefix=true positions=t5 model.tied_embeddings=none",
    "encoder=none positions=rope attention.qk_norm=true attention.kv_heads=1 search=beam",
    "encoder=none positions=relative attention.value_width=6 model.bias=false",
    "decoder=cmlm positions=rope norm=rms feed_forward=swiglu model.bias=false",
    "decoder=nat_fertility positions=rope attention.qk_norm=true attention.value_width=2",
    "decoder=lstm norm=rms model.norm=post attention.heads=3 attention.key_width=4 "
    "attention.value_width=6",
]
VARIANTS = [
    *COMPONENTS,
    *(pytest.param(each, marks=pytest.mark.slow) for each in COMBINED),
]


@pytest.fixture(params=VARIANTS)
def subject(request):
    return Subject(config_of(*SMALL, *request.param.split()))


def outcome(model, batch):
    return gradients(model, model(batch, 0.1)["loss"])


@pytest.mark.slow
def test_the_contract(subject):
    for check in checks_for(subject.config):
        check(subject)


@pytest.mark.slow
def test_the_gpus_kernels_compute_the_same(subject, monkeypatch):
    model, batch = subject.model(), subject.batch()
    plain = outcome(model, batch)
    monkeypatch.setattr(kernels, "CPU", kernels.GPU)
    assert_close(outcome(model, batch), plain, atol=1e-4, rtol=1e-3)


@pytest.mark.slow
def test_a_search_computes_what_training_does(subject):
    """Inference mode brings in the preallocated cache, and torch's fused attention."""
    model, batch = subject.model(), subject.batch()

    def losses_and_steps():
        found = [model(batch, 0.1)["loss"]]
        if "stepwise" in subject.config.decoder.provides:
            decoder, state = begin(model, batch.source)
            for tokens in shifted(batch.target).T[:4]:
                found.append(decoder.step(tokens, state))
                state = state.select(torch.tensor([1, 1, 0]))
        return found

    torch.manual_seed(0)
    plain = losses_and_steps()
    with torch.inference_mode():
        torch.manual_seed(0)
        assert_close(losses_and_steps(), plain, atol=1e-4, rtol=1e-4)


def test_training_reaches_every_parameter_in_mixed_precision(subject):
    model = subject.model().train()
    with torch.autocast("cpu", torch.bfloat16):
        loss = model(subject.batch())["loss"]
    loss.backward()
    assert [name for name, each in model.named_parameters() if each.grad is None] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("overrides", "blind"),
    [
        *((f"positions={option}", option == "none") for option in options("positions")),
        *((f"positions=none encoder={x}", x in ("ffn", "transformer")) for x in options("encoder")),
        ("positions=none encoder=none decoder.prefix=true", True),
        ("positions=none encoder=ffn encoder.pooling=concat", False),
    ],
)
def test_what_is_blind_to_order(overrides, blind):
    model = small_model(*overrides.split())
    losses = [model(make_batch([s], [[9, 8, 3]]))["loss"] for s in ([5, 6, 7, 3], [7, 5, 6, 3])]
    assert torch.allclose(*losses, rtol=1e-5) == blind


def test_what_changes_the_size():
    def size(*overrides):
        return sum(each.numel() for each in small_model(*overrides).parameters())

    assert size("attention.heads=1") == size("attention.cross_heads=8") == size()
    assert size() > size("attention.kv_heads=1")
    assert size("model.shared_layers=true") == size("model.decoder_layers=1")
    assert size("model.tied_embeddings=none") - size() == 2 * 20 * 16
    assert size() - size("attention.key_width=2") == 5 * 2 * 8 * 17
    assert size() - size("attention.value_width=2") == 5 * 8 * (17 + 16)
    assert size("attention.qk_norm=true") - size() == 5 * 2 * 4
    assert size("feed_forward=swiglu") - size() == 3 * 32 * 17
    assert size() - size("norm=rms") == 10 * 16
    assert size("model.layers=2") == size("model.encoder_layers=2")
    assert size("model.layers=3", "model.encoder_layers=1") == size("model.decoder_layers=3")


@pytest.mark.parametrize("decoder", ["at", "cnn", "nat_fertility", "pointer_generator"])
def test_a_model_without_biases_has_none(decoder):
    model = small_model("model.bias=false", f"decoder={decoder}")
    assert [name for name, _ in model.named_parameters() if "bias" in name] == []


@pytest.mark.parametrize("prefix", [False, True])
def test_a_decoder_only_model_is_a_language_model_over_source_and_target(prefix):
    model = small_model("encoder=none", "positions=rope", f"decoder.prefix={prefix}")
    decoder, source, target = model.decoder, [5, 6, 7, 3], [9, 8, 3]
    states, steps = decoder.embed(torch.tensor([[*source, BOS, *target[:-1]]]))
    mask = causal_mask(steps)
    if prefix:
        mask[:4, :4] = 0
    for layer in decoder.layers:
        states = layer(states, steps, LayerCache(None), mask)
    padded = make_batch([source, [4] * 9], [target, target])
    found = decoder(model.encoder(padded.source), padded.target)[0]
    assert_close(found, decoder.norm(states)[0, 4:], atol=1e-4, rtol=0)


def test_rope_tells_the_masks_of_a_parallel_decoder_apart_and_adds_nothing_elsewhere():
    model, zeros = small_model("decoder=cmlm", "positions=rope"), torch.zeros(1, 3, 16)
    memory = model.encoder(torch.tensor([[5, 6, 3]]))
    first, second, _ = model.decoder.fill(memory, torch.tensor([3])).logits[0, :, 4:]
    assert (first - second).abs().max() > 0.01
    ctc = small_model("decoder=nat_ctc", "positions=rope").decoder.stack
    for stack in (model.encoder, ctc):
        assert stack.positions.embed(zeros, None, torch.arange(3)) is zeros
