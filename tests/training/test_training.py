import json
from itertools import cycle
from pathlib import Path

import pytest
import sacrebleu
import torch
from builders import curve_of, toy, weights_of, write_lines, write_pairs
from devices import TRAININGS
from torch.testing import assert_close

import ablatory
from ablatory.models import Seq2Seq
from ablatory.text.tokenizer import Tokenizer
from ablatory.training import checkpoints
from ablatory.training.callback import ValidateAndCheckpoint
from ablatory.training.validation import Validation

pytestmark = pytest.mark.usefixtures("inline")

RESUMABLE = [
    "trainer.max_steps=20",
    "model.dropout=0.2",
    "trainer.validate_every=5",
    "trainer.average=2",
    "trainer.accumulate_grad_batches=2",
]


def stop_at(patch, update):
    """As SIGTERM would."""
    after_update = ValidateAndCheckpoint._after_update

    def interrupting(self, trainer):
        self.interrupted = self.history.updates == update
        after_update(self, trainer)

    patch.setattr(ValidateAndCheckpoint, "_after_update", interrupting)


def interrupted(update, *overrides):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        stop_at(patch, update)
        ablatory.train(*toy(*overrides))
    return sorted(Path("runs/work").glob("train-*/checkpoints/state-*"))


def assert_as_if_unbroken(run, monkeypatch, *overrides):
    monkeypatch.setenv("ABLATORY_HOME", "unbroken")
    unbroken = ablatory.train(*toy(*overrides))
    assert_close(weights_of(run), weights_of(unbroken), atol=0, rtol=0)
    curves = [[at | {"seconds": 0} for at in curve_of(each)] for each in (run, unbroken)]
    assert curves[0] == curves[1]
    assert run["train"]["target_tokens"] == unbroken["train"]["target_tokens"]


@pytest.mark.slow
def test_adams_state_follows_parameters_that_an_edit_has_reordered(monkeypatch):
    interrupted(7, *RESUMABLE, "trainer.gradient_clip_val=null")
    with monkeypatch.context() as patch:
        patch.setattr(
            Seq2Seq,
            "parameters",
            lambda x, **how: reversed([p for _, p in x.named_parameters(**how)]),
        )
        run = ablatory.train(*toy(*RESUMABLE, "trainer.gradient_clip_val=null"))
    assert_as_if_unbroken(run, monkeypatch, *RESUMABLE, "trainer.gradient_clip_val=null")


def with_scores(monkeypatch, bleus):
    """Validation gives these scores in turn. Returns the weights that it saw."""
    seen = []

    def validate(self, model):
        seen.append({name: value.clone() for name, value in model.state_dict().items()})
        return {"loss": 1.0, "chrf": 0.0, "bleu": [*bleus, 0][len(seen) - 1]}

    monkeypatch.setattr(Validation, "__call__", validate)
    return seen


@pytest.mark.parametrize("update", [7, 10, 20])
@pytest.mark.slow
def test_a_resumed_run_equals_an_unbroken_one(update, monkeypatch):
    assert interrupted(update, *RESUMABLE)[-1].name == f"state-{update:09d}.pt"
    assert ablatory.runs()["runs"][0]["status"] == "unfinished"
    run = ablatory.train(*toy(*RESUMABLE, "launcher.threads=2"))
    assert run["context"]["threads"] == 1
    assert_as_if_unbroken(run, monkeypatch, *RESUMABLE)


@pytest.mark.slow
def test_bpe_dropout_trains_on_more_tokens_and_resumes_exactly(monkeypatch):
    words = [*RESUMABLE, "optim.bpe_dropout=0.3"]
    interrupted(7, *words)
    run, plain = ablatory.train(*toy(*words)), ablatory.train(*toy(*RESUMABLE))
    assert run["train"]["target_tokens"] > plain["train"]["target_tokens"]
    assert_as_if_unbroken(run, monkeypatch, *words)


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_rdrop_logs_both_of_its_parts(precision):
    run = ablatory.train(
        *toy("model.dropout=0.3", "optim.rdrop=2", f"trainer.precision={precision}")
    )
    first, *_, last = curve_of(run)
    assert last["train/loss"] < first["train/loss"]
    assert last["train/loss"] - last["train/token"] == pytest.approx(
        2 * last["train/divergence"], abs=1e-4
    )
    assert last["train/divergence"] > 0


def test_validation_by_loss_alone_decodes_nothing_and_trains_the_same(monkeypatch):
    words = toy("trainer.monitor=loss")
    usual = ablatory.train(*words)
    monkeypatch.setenv("ABLATORY_HOME", "quick")
    monkeypatch.delattr(Validation, "_scores")
    quick = ablatory.train(*words, "trainer.bleu_curve=false")
    assert quick["id"] == usual["id"]
    assert "valid/bleu" in curve_of(usual)[-1].keys() - curve_of(quick)[-1].keys()
    assert_close(weights_of(quick), weights_of(usual), atol=0, rtol=0)


@pytest.mark.slow
def test_resuming_starts_from_the_newest_update(monkeypatch):
    interrupted(13, *RESUMABLE)
    seen = with_scores(monkeypatch, [9, 9])
    ablatory.train(*toy(*RESUMABLE))
    assert len(seen) == 3  # at 15, at 20, and of the average


def test_a_best_checkpoint_from_before_the_stop_is_kept_but_not_resumed_from(monkeypatch):
    seen = with_scores(monkeypatch, [9, 1, 2, 3])
    interrupted(13, *RESUMABLE, "trainer.average=1")
    run = ablatory.train(*toy(*RESUMABLE, "trainer.average=1"))
    assert (len(seen), run["train"]["checkpoints"]) == (4, [5])
    assert_close(weights_of(run), seen[0], atol=0, rtol=0)


@pytest.mark.parametrize("damage", [lambda b: b[:999], lambda b: b[:9000] + bytes(64) + b[9064:]])
@pytest.mark.slow
def test_a_damaged_checkpoint_is_named_and_not_used(damage, monkeypatch, capsys):
    newest = interrupted(13, *RESUMABLE)[-1]
    newest.write_bytes(damage(newest.read_bytes()))
    run = ablatory.train(*toy(*RESUMABLE))
    assert f"{newest.name} is damaged" in capsys.readouterr().err
    assert_as_if_unbroken(run, monkeypatch, *RESUMABLE)


def test_validation_and_test_score_chinese_alike(monkeypatch):
    wanted = ["今天的天气非常好。", "我们在家里吃晚饭。"]
    outputs = [line.replace("的", "这") for line in wanted]
    for split in ("train", "valid", "test"):
        write_pairs(f"{split}.tsv", zip(("a", "b"), wanted, strict=True))
    lines = cycle(outputs)
    monkeypatch.setattr(Tokenizer, "decode", lambda *_: next(lines))
    run = ablatory.train(
        *toy("data.target=zh", "tokenizer=char", "trainer.max_steps=1", "data.keep_overlap=true")
    )
    expected = sacrebleu.corpus_bleu(outputs, [wanted], tokenize="zh").score
    found = [curve_of(run)[-1]["valid/bleu"], run["valid"]["bleu"], run["test"]["bleu"]]
    assert found == pytest.approx([expected] * 3)
    assert (expected > 50, "tok:zh" in run["signatures"]["bleu"]) == (True, True)


@pytest.mark.slow
@pytest.mark.parametrize("decoder", ["at", "cmlm search=argmax", "nat_dag"])
def test_the_stored_model_scores_what_its_last_validation_did(decoder):
    words = f"decoder={decoder} positions=rope trainer.max_steps=12 trainer.keep=last".split()
    run = ablatory.train(*toy(*words))
    assert 0 < run["valid"]["chrf"] == pytest.approx(curve_of(run)[-1]["valid/chrf"])


def test_the_parts_of_a_length_decoders_loss_are_logged_apart():
    run = ablatory.train(*toy("decoder=nat_length", "decoder.length_weight=3"))
    for at in curve_of(run):
        assert at["train/loss"] == pytest.approx(at["train/token"] + 3 * at["train/length"], 1e-4)
        assert 0 <= at["train/length_accuracy"] <= 1


def test_a_failed_save_leaves_the_previous_checkpoint(tmp_path):
    folder = checkpoints.Checkpoints(tmp_path / "work")
    folder.save_state(1, {"kept": []})
    with pytest.raises(Exception, match=r"pickle|local object"):
        folder.save_state(2, {"kept": [], "big": torch.ones(9999), "bad": lambda: 0})
    assert folder.newest_state() == {"kept": []}
    assert len(list(folder.folder.iterdir())) == 1


@pytest.mark.parametrize("pieces", [3, 150])
@pytest.mark.slow
def test_accumulating_equals_one_large_batch(pieces):
    steady = ["optim.eps=1e-3", "trainer.max_steps=2", "trainer.precision=32", "trainer.keep=last"]
    whole = ablatory.train(*toy(*steady))
    split = ablatory.train(
        *toy(
            *steady,
            f"optim.batch_tokens={300 // pieces}",
            f"trainer.accumulate_grad_batches={pieces}",
        )
    )
    assert whole["train"]["target_tokens"] == split["train"]["target_tokens"]
    assert whole["train"]["loss"] == pytest.approx(split["train"]["loss"], abs=1e-3)
    assert_close(weights_of(whole), weights_of(split), atol=1e-4, rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("overrides", "kept"),
    [([], [2]), (["trainer.keep=last"], [4]), (["trainer.average=2"], [2, 4]),
     (["trainer.keep=last", "trainer.average=3"], [2, 3, 4])],
)  # fmt: skip
def test_the_final_weights_are_the_checkpoints_named(overrides, kept, monkeypatch):
    seen = with_scores(monkeypatch, [1, 9, 2, 3])
    run = ablatory.train(*toy("trainer.max_steps=4", "trainer.validate_every=1", *overrides))
    assert run["train"]["checkpoints"] == kept
    expected = {name: sum(seen[at - 1][name] for at in kept) / len(kept) for name in seen[0]}
    assert_close(weights_of(run), expected)


def test_it_stops_when_patience_runs_out(monkeypatch):
    with_scores(monkeypatch, [1, 0, 5, 4, 5, 9])
    train = ablatory.train(*toy("trainer.validate_every=1", "trainer.patience=2"))["train"]
    assert (train["updates"], train["checkpoints"], train["stopped_early"]) == (5, [3], True)


@pytest.mark.slow
def test_an_epoch_counts_each_real_target_token_once():
    run = ablatory.train(*toy("trainer.max_steps=null", "trainer.max_epochs=2", "tokenizer=char"))
    targets = [line.split("\t")[1] for line in Path("train.tsv").read_text().splitlines()]
    with_space_and_end = sum(len(target) + 2 for target in targets)
    assert run["train"]["target_tokens"] == 2 * with_space_and_end


@pytest.mark.parametrize(
    "change",
    "seed=0 optim.weight_decay=0 optim.label_smoothing=0 trainer.gradient_clip_val=0.01 "
    "optim.schedule=constant optim.betas=[0.5,0.9] model.dropout=0.1 "
    "trainer.precision=bf16".split(),
)
@pytest.mark.slow
def test_each_setting_reaches_training(change):
    base = toy("trainer.precision=32")
    runs = ablatory.train(*base), ablatory.train(*base, change)
    assert runs[1]["status"] == "done"
    assert not torch.equal(*(weights_of(run)["encoder.words.weight"] for run in runs))


def test_divergence_fails_the_run():
    run = ablatory.train(*toy("optim.lr=1000"))
    assert (run["status"], run["test"]["bleu"], run["hypotheses"]) == ("failed", None, None)
    assert run["error"].startswith("diverged")


@pytest.mark.slow
def test_starting_from_another_runs_weights_and_tokenizer():
    parent = ablatory.train(*toy())
    write_pairs("other.tsv", [("a lion sees a cat.", "mal dor.")] * 3)
    start = [f"trainer.init_from={parent['id'][:6]}", "data.train=other.tsv", "seed=5"]
    child = ablatory.train(*toy(*start, "optim.lr=1e-9", "model.dropout=0.1"))
    assert_close(weights_of(child), weights_of(parent), atol=1e-6, rtol=0)
    tokenizers = [Path(run["dir"], "train/tokenizer.model").read_bytes() for run in (parent, child)]
    assert tokenizers[0] == tokenizers[1]
    settings = json.loads(Path(child["dir"], "train/step.json").read_text())["settings"]
    assert "parent" in settings
    for change in ("model.width=32", "tokenizer.vocab_size=300", "positions=rope"):
        with pytest.raises(ablatory.InputError, match="same architecture and tokenizer"):
            ablatory.train(*toy(*start, change))


@pytest.mark.slow
@pytest.mark.parametrize(("monitor", "best"), [("loss", min), ("ter", min), ("chrf", max)])
def test_the_monitored_metric_has_its_own_direction(monitor, best):
    run = ablatory.train(*toy(f"trainer.monitor={monitor}", "trainer.validate_every=1"))
    scores = {point["update"]: point[f"valid/{monitor}"] for point in curve_of(run)}
    assert len(set(scores.values())) > 1
    assert [scores[update] for update in run["train"]["checkpoints"]] == [best(scores.values())]


@pytest.mark.parametrize("words", [*TRAININGS, "callbacks=word_dropout"])
@pytest.mark.slow
def test_each_way_to_train_learns_and_resumes_exactly(words, monkeypatch):
    interrupted(7, *RESUMABLE, *words.split())
    run = ablatory.train(*toy(*RESUMABLE, *words.split()))
    first, *_, last = curve_of(run)
    assert last["train/loss"] < first["train/loss"] - 0.1
    assert_as_if_unbroken(run, monkeypatch, *RESUMABLE, *words.split())


def test_the_moving_average_is_validated_and_kept_but_not_trained_on(monkeypatch):
    seen = with_scores(monkeypatch, [1] * 6)
    words = toy("trainer.max_steps=3", "trainer.validate_every=1", "trainer.keep=last")
    ablatory.train(*words)
    run = ablatory.train(*words, "trainer.ema=0.5")
    expected = {x: (seen[0][x] + 2 * seen[1][x] + 4 * seen[2][x]) / 7 for x in seen[0]}
    assert_close([weights_of(run), seen[5]], [expected] * 2)


OWN = """
import pytorch_lightning as pl
import torch

class Descent(torch.optim.Optimizer):
    def __init__(self, groups, lr, scale):
        super().__init__(groups, {"lr": lr})
        self.scale = scale

    def step(self, closure):
        closure()
        for group in self.param_groups:
            for each in group["params"]:
                each.data -= self.scale * group["lr"] * each.grad

class Halves:
    def __call__(self, update, total):
        return 1 if update < total / 2 else 0.5

class Diary(pl.Callback):
    def __init__(self):
        self.ends = []

    def on_train_epoch_end(self, trainer, module):
        self.ends.append([trainer.current_epoch, trainer.global_step])

    def on_train_end(self, trainer, module):
        open("ends.txt", "w").write(str(self.ends))

    def state_dict(self):
        return {"ends": self.ends}

    def load_state_dict(self, state):
        self.ends = state["ends"]

class Shorten(pl.Callback):
    def augment(self, batch, vocabulary):
        return batch._replace(target=batch.target[:, :2])

class Stop(pl.Callback):
    def on_train_batch_end(self, trainer, *_):
        trainer.should_stop = trainer.global_step == 3
"""


@pytest.fixture
def own():
    Path("own_training.py").write_text(OWN)


@pytest.mark.slow
def test_an_optimiser_and_a_schedule_of_the_users(own):
    write_lines("conf/optim/mine.yaml", ["_target_: own_training.Descent", "scale: 2.0", "lr: 0.1"])
    shared = toy("optim.schedule={_target_:own_training.Halves}", "optim.warmup=0")
    mine = ablatory.train(*shared, "optim=mine")
    assert [point["lr"] for point in curve_of(mine)] == [0.1] * 3 + [0.05] * 3
    packaged = ablatory.train(*shared, "optim=sgd", "optim.momentum=0", "optim.lr=0.2")
    assert_close(weights_of(mine), weights_of(packaged), atol=2e-3, rtol=0)
    with pytest.raises(ablatory.InputError, match=r"optim\.scale"):
        ablatory.train(*shared, "optim=mine", "+optim.scales=1")


@pytest.mark.slow
def test_an_optimiser_of_torch_resumes_exactly(monkeypatch):
    write_lines("conf/optim/rms.yaml", ["_target_: torch.optim.RMSprop", "alpha: 0.9"])
    interrupted(7, *RESUMABLE, "optim=rms")
    run = ablatory.train(*toy(*RESUMABLE, "optim=rms"))
    assert_as_if_unbroken(run, monkeypatch, *RESUMABLE, "optim=rms")


def callback(name, **settings):
    more = "".join(f",{key}:{value}" for key, value in settings.items())
    return f"+callbacks.mine={{_target_:{name}{more}}}"


@pytest.mark.slow
@pytest.mark.parametrize("stop", [7, 5])
def test_a_callback_sees_true_epochs_and_updates_across_a_resume(own, stop):
    words = callback("own_training.Diary"), "trainer.max_steps=null", "trainer.max_epochs=3"
    interrupted(stop, *words, "optim.batch_tokens=600")
    each = ablatory.train(*toy(*words, "optim.batch_tokens=600"))["train"]["updates"] // 3
    assert each == 7  # so that one stop is at the end of an epoch
    assert Path("ends.txt").read_text() == str([[n, (n + 1) * each] for n in range(3)])


def test_a_callback_changes_the_batches_of_training_alone(own, monkeypatch):
    widths, forward = {True: set(), False: set()}, Seq2Seq.forward

    def noting(self, batch, *more):
        widths[self.training].add(batch.target.size(1))
        return forward(self, batch, *more)

    monkeypatch.setattr(Seq2Seq, "forward", noting)
    assert ablatory.train(*toy(callback("own_training.Shorten")))["status"] == "done"
    assert (widths[True], min(widths[False]) > 2) == ({2}, True)


@pytest.mark.slow
def test_a_callback_may_end_the_training(own):
    train = ablatory.train(*toy(callback("own_training.Stop")))["train"]
    assert (train["updates"], train["checkpoints"], train["stopped_early"]) == (3, [3], True)
    early = callback("pytorch_lightning.callbacks.EarlyStopping", monitor="valid/loss",
                     min_delta=99, patience=1)  # fmt: skip
    train = ablatory.train(*toy(early, "trainer.max_steps=99"))["train"]
    assert (train["epochs"], train["stopped_early"]) == (2, True)


@pytest.mark.slow
def test_a_callback_that_could_not_act_is_refused():
    swa = callback("pytorch_lightning.callbacks.StochasticWeightAveraging", swa_lrs=0.1)
    assert "use trainer.average" in ablatory.train(*toy(swa))["error"]
