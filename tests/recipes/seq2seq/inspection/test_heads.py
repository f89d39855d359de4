"""Masks and gradients on the weights, against a real gate on each head's output."""

from contextlib import contextmanager

import pytest
import torch
from builders import TOY_MODEL, config_of
from torch.testing import assert_close

from ablatory.recipes.seq2seq.contract.subject import Subject, aligned_batch
from ablatory.recipes.seq2seq.inspection.heads import find_sites, masking, sensitivities
from ablatory.recipes.seq2seq.inspection.maps import assemble
from ablatory.recipes.seq2seq.inspection.recording import record

VARIANTS = [
    "positions=relative attention.kv_heads=2 attention.cross_heads=2",
    "decoder=nat_fertility model.decoder_layers=2 model.shared_layers=true",
    "decoder=nat_ctc",
    "decoder=pointer_generator decoder.body=gru attention=additive",
]


@pytest.fixture(params=VARIANTS)
def case(request):
    subject = Subject(config_of(*TOY_MODEL, *request.param.split()))
    model, (sources, targets) = subject.model().requires_grad_(False), subject.examples()
    recording = record(model, subject.config.decoder.validate_with.build(), sources[0], 8)
    pairs = [aligned_batch([x], [y]) for x, y in zip(sources, targets, strict=True)]
    return model, find_sites(assemble(model, recording)), pairs


@contextmanager
def gated(model, site, gates):
    def scale(_, inputs):
        return (inputs[0].unflatten(-1, (site.heads, -1)) * gates[:, None]).flatten(-2)

    with model.get_submodule(site.path).output.register_forward_pre_hook(scale):
        yield


def test_sensitivity_is_the_mean_over_pairs_of_the_gates_absolute_gradient(case):
    model, sites, pairs = case
    for site, found in zip(sites, sensitivities(model, sites, pairs), strict=True):
        gates = torch.ones(site.heads, requires_grad=True)
        with gated(model, site, gates):
            losses = [model(pair)["loss"] * pair.lengths.sum() for pair in pairs]
        gradients = torch.stack([torch.autograd.grad(loss, gates)[0] for loss in losses])
        assert_close(found.float(), gradients.abs().mean(0), atol=1e-4, rtol=1e-3)
        assert found.min() > 0
    assert not any(each.requires_grad for each in model.parameters())


def test_a_mask_is_a_closed_gate_and_leaves_no_trace(case):
    model, sites, (pair, *_) = case
    whole = model(pair)["loss"]
    for site in sites:
        with masking([(site, 1)]):
            masked = model(pair)["loss"]
        with gated(model, site, (torch.arange(site.heads) != 1).float()):
            assert_close(masked, model(pair)["loss"])
        assert masked != whole == model(pair)["loss"]
