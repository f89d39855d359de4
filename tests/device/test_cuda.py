"""A GPU against the CPU, and CUDA graphs against the plain path."""

import pytest
import torch
from builders import config_of, toy, write_lines
from devices import COMPONENTS, needs_a_gpu, needs_the_device
from torch.testing import assert_close

import ablatory
from ablatory.metrics import BertScore, Conventions
from ablatory.recipes.seq2seq.contract.subject import SMALL, Subject, gradients
from ablatory.training.cuda_graphs import CudaGraphRunner

pytestmark = [*needs_the_device, needs_a_gpu]


@pytest.fixture(params=[*COMPONENTS, "decoder=nat_ctc decoder.glancing=true"])
def subject(request):
    return Subject(config_of(*SMALL, *request.param.split()))


def outcome(model, batch):
    return gradients(model, model(batch, 0.1)["loss"])


def test_a_gpu_computes_the_same(subject):
    model, batch = subject.model(), subject.batch()
    expected = outcome(model, batch)
    with torch.backends.cudnn.flags(enabled=False):  # its RNNs have no gradient outside training
        found = outcome(model.cuda(), batch.to("cuda"))
    assert_close(found, expected, atol=1e-3, rtol=1e-2, check_device=False)


def test_a_training_step_never_waits_for_the_gpu(subject):
    decoder = subject.config.decoder
    if "parallel" in decoder.provides:
        pytest.skip("a parallel decoder's shapes depend on its lengths, glances or masks")
    model, batch = subject.model().cuda().train(), subject.batch()
    torch.cuda.set_sync_debug_mode("error")
    try:
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(batch.to("cuda"), 0.1)["loss"]
        loss.backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


def test_a_replayed_pass_is_the_plain_one(subject):
    model = subject.model().cuda().train()
    if "stepwise" not in subject.config.decoder.provides:
        pytest.skip("it is never replayed")
    graph_runner = CudaGraphRunner(model, lambda batch: model(batch, 0.1))
    for seed, progress in enumerate([0.0, 0.1, 0.2, 0.9, 1.0]):
        batch = subject.batch(*[(4, 3)] * (seed % 2))._replace(progress=progress).to("cuda")
        torch.manual_seed(seed)
        plain = [each.detach() for each in outcome(model, batch)]
        torch.manual_seed(seed)
        assert_close([graph_runner(batch)["loss"], *graph_runner.gradients.values()], plain)
        with torch.no_grad():
            for parameter in model.parameters():
                parameter.mul_(0.9)
    assert len(graph_runner.recordings) == 2


@pytest.mark.parametrize("more", [[], ["optim.rdrop=1"], ["trainer.precision=32-true"]])
def test_cuda_graphs_leave_the_curve_as_it_is(monkeypatch, more, inline):
    words = toy("trainer=gpu", "trainer.max_steps=30", "model.dropout=0.1", *more)
    replayed = ablatory.train(*words, "trainer.cuda_graphs=true")
    monkeypatch.setenv("ABLATORY_HOME", "plain")
    plain = ablatory.train(*words)
    assert replayed["id"] == plain["id"]
    assert replayed["train"]["loss"] == pytest.approx(plain["train"]["loss"], rel=1e-3)


def test_bertscore_is_the_same_on_a_gpu(monkeypatch):
    transformers = pytest.importorskip("transformers")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"abcd"]
    write_lines("bert/vocab.txt", words)
    sizes = {"hidden_size": 24, "intermediate_size": 24, "num_hidden_layers": 1}
    config = transformers.BertConfig(vocab_size=len(words), **sizes)
    transformers.BertModel(config).save_pretrained("bert")

    def measured():
        metric = BertScore(Conventions("13a", ideographic=False), "./bert", 1)
        return metric(["a b c", "d"], [["a c", "b d a"]]).score, metric._network[1].device.type

    torch.cuda.init()
    score, device = measured()
    monkeypatch.setattr("ablatory.metrics.neural.holds_a_gpu", lambda: False)
    assert (device, measured()) == ("cuda", (pytest.approx(score, abs=0.01), "cpu"))
