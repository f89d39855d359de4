import pytest
import torch
from builders import config_of, toy

import ablatory
from ablatory.errors import InputError
from ablatory.recipes.seq2seq.contract.subject import SMALL, Subject
from ablatory.recipes.seq2seq.unused_settings import unused_settings

RNN = "encoder=lstm decoder=lstm positions=none"
POINTER = "data=convex_hull decoder=pointer"


def subject_of(words):
    return Subject(config_of(*SMALL, *words.split()))


def compute_alike(*subjects):
    first, second = (subject.model().train() for subject in subjects)
    try:
        second.load_state_dict(first.state_dict())
    except RuntimeError:
        return False
    losses = []
    for subject, model in zip(subjects, (first, second), strict=True):
        torch.manual_seed(0)
        batch = subject.batch()._replace(progress=0.5)
        losses.append(model(batch, subject.config.optim.label_smoothing)["loss"])
    return torch.equal(*losses)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "idle_in", "acts_in"),
    [
        ("attention.heads=2", f"{RNN} attention=none", RNN),
        (
            "attention.heads=2",
            f"{POINTER} encoder=lstm decoder.body=gru decoder.glimpse=false",
            POINTER,
        ),
        ("attention.kv_heads=1", f"{RNN} attention=none", "encoder=cnn decoder=cnn attention=none"),
        ("attention.cross_heads=2", "attention=none", "attention=none attention.kv_heads=1"),
        ("decoder.context=add", f"{RNN} attention=none", RNN),
        (
            "attention.heads=2",
            "attention.encoder_heads=1 attention.decoder_heads=1 attention.cross_heads=1",
            "attention.encoder_heads=1 attention.decoder_heads=1",
        ),
        ("model.ffn=8", RNN, f"{RNN} encoder.self_attention=true"),
        ("model.activation=tanh", "model.feed_forward=false", "encoder=ffn decoder=lstm"),
        ("model.encoder_layers=2", "encoder=ffn model.feed_forward=false", "encoder=ffn"),
        ("encoder.max_length=400", "encoder=ffn", "encoder=ffn encoder.pooling=concat"),
        (
            "decoder.coverage_from=0.1",
            "decoder=pointer_generator",
            "decoder=pointer_generator decoder.coverage=true",
        ),
        (
            "decoder.glancing_ratio=[0.9,0.9]",
            "decoder=nat_length",
            "decoder=nat_length decoder.glancing=true",
        ),
        ("optim.label_smoothing=0.3", POINTER, "data=convex_hull"),
        ("optim.label_smoothing=0.3", "decoder=nat_ctc", "decoder=nat_end"),
    ],
)
def test_a_setting_is_called_idle_just_where_it_leaves_the_loss_alone(change, idle_in, acts_in):
    for words, is_idle in ((idle_in, True), (acts_in, False)):
        before, after = subject_of(words), subject_of(f"{words} {change}")
        assert compute_alike(before, after) == is_idle
        assert (change.split("=")[0] in unused_settings(after.config)) == is_idle


def test_an_idle_setting_gets_a_warning_and_an_idle_factor_a_refusal(capsys):
    words = toy(*RNN.split())
    ablatory.study(*words, "attention=none,dot", "attention.heads=2,1", dry_run=True)
    assert capsys.readouterr().err.count("attention.heads changes nothing where") == 1
    for command in (ablatory.study, ablatory.sweep):
        with pytest.raises(InputError, match=r"varying attention\.heads would change nothing"):
            command(*words, "attention=none", "attention.heads=2,1", dry_run=True)


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        ("encoder=lstm decoder=gru model.activation=relu,gelu", "no feed-forward sublayer"),
        ("encoder=lstm decoder=gru model.feed_forward=true,false", "no feed-forward sublayer"),
        ("encoder=cnn attention.encoder_heads=1,2", "has no self-attention"),
        ("decoder=nat_end teacher=at search.blank_penalty=0,1", "writes no blanks"),
    ],
)
def test_a_part_that_is_not_there_cannot_be_ablated(overrides, reason):
    with pytest.raises(ablatory.InputError, match=reason):
        ablatory.study("data.pairs=20", *overrides.split(), dry_run=True)
