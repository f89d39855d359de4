"""A user's LightningModule, in a project laid out as lightning-hydra-template lays one out."""

import importlib
import json
import os
import signal
import sys
from functools import partial
from pathlib import Path

import pytest
import torch
from builders import write_lines
from processes import running, wait_until

import ablatory
from ablatory import InputError

MODULE = """
import os, time
import torch
import PACKAGE as pl
from torch.utils.data import DataLoader

class Points(pl.LightningDataModule):
    def __init__(self, folder):
        super().__init__()
        self.x = torch.linspace(0, float(open(folder + "/top.txt").read()), 21)[:, None]
    def train_dataloader(self):
        return DataLoader(self.x, 4, shuffle=True)
    def val_dataloader(self):
        return DataLoader(self.x, 4)
    test_dataloader = val_dataloader

class Line(pl.LightningModule):
    def __init__(self, optimizer, pause=0):
        super().__init__()
        self.save_hyperparameters(logger=False)
        self.net = torch.nn.Linear(1, 1)
    def configure_optimizers(self):
        return self.hparams.optimizer(self.parameters())
    def training_step(self, x):
        return (self.net(x) - 6 * x).square().mean()
    def on_train_epoch_start(self):
        if self.hparams.pause:
            print(self.current_epoch, file=open(os.environ["EPOCHS"], "a"))
            time.sleep(self.hparams.pause)
    def validation_step(self, x):  # best on the way, so that the last weights score otherwise
        self.log("val/loss", (self.net.weight - 1.5).square().sum(), sync_dist=True)
    def test_step(self, x):
        self.log_dict({"test/mse": self.net(x).square().mean(), "test/x": x.mean()})
"""
CONFIGS = {
    "train": """
defaults: [_self_, data: points, model: line, callbacks: best, logger: null, paths: default,
  experiment: null]
trainer: {_target_: PACKAGE.Trainer, max_epochs: 8, precision: 32,
  default_root_dir: "${paths.output}"}
seed: null
ckpt_path: null""",
    "paths/default": """
root: ${oc.env:PROJECT_ROOT}
output: ${hydra:runtime.output_dir}/${now:%H-%M}""",
    "data/points": "_target_: lab.line.Points\nfolder: ${paths.root}/data",
    "model/line": """
_target_: lab.line.Line
optimizer: {_target_: torch.optim.SGD, _partial_: true, lr: 0.1, weight_decay: 0}""",
    "callbacks/best": """
best: {_target_: PACKAGE.callbacks.ModelCheckpoint, monitor: val/loss, dirpath: "${paths.output}"}
rate: {_target_: PACKAGE.callbacks.LearningRateMonitor}
bar: {_target_: PACKAGE.callbacks.TQDMProgressBar}""",
    "logger/wandb": "wandb: {_target_: PACKAGE.loggers.WandbLogger}",
    "experiment/short": """# @package _global_
defaults: [override /logger: wandb]
trainer: {max_epochs: 1}""",
}


@pytest.fixture(autouse=True)
def pl(request, monkeypatch):
    package = getattr(request, "param", "pytorch_lightning")
    write_lines("lab/line.py", [MODULE.replace("PACKAGE", package)])
    write_lines("data/top.txt", ["1"])
    for name, text in CONFIGS.items():
        write_lines(f"configs/{name}.yaml", [text.replace("PACKAGE", package)])
    monkeypatch.setattr(sys, "path", [*sys.path, os.getcwd()])
    monkeypatch.setenv("WANDB_MODE", "disabled")
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "PL_GLOBAL_SEED", "PL_SEED_WORKERS"):
        monkeypatch.setenv(name, "1")
    yield importlib.import_module(package)
    for name in ("lab", "lab.line"):
        sys.modules.pop(name, None)


def train(*words, **flags):
    return ablatory.train(*words, lightning=True, config_name="train", **flags)


@pytest.mark.slow
@pytest.mark.parametrize("pl", ["pytorch_lightning", "lightning.pytorch"], indirect=True)
def test_it_scores_what_a_stock_trainer_scores_from_the_best_checkpoint(pl, inline):
    run = train("seed=3")
    line = importlib.import_module("lab.line")
    pl.seed_everything(3, workers=True)
    data, model = line.Points("data"), line.Line(partial(torch.optim.SGD, lr=0.1))
    best = pl.callbacks.ModelCheckpoint("own", monitor="val/loss")
    trainer = pl.Trainer(max_epochs=8, callbacks=[best], logger=False, accelerator="cpu")
    trainer.fit(model, data)
    [last] = trainer.test(model, data)
    model.load_state_dict(torch.load(best.best_model_path, weights_only=False)["state_dict"])
    [expected] = trainer.test(model, data)
    assert run["test"]["mse"] == expected["test/mse"] != last["test/mse"]
    assert run["valid"]["loss"] == pytest.approx(float(best.best_model_score))
    assert (run["train"]["parameters"], run["train"]["updates"]) == (2, 48)
    curve = json.loads(Path("runs", run["id"], "fit/result.json").read_text())["run"]["curve"]
    assert [x["update"] for x in curve if "valid/loss" in x] == list(range(6, 49, 6))


def test_experiment_files_and_values_of_other_types_work(inline):
    words = "experiment=short", "model.optimizer.weight_decay=0.1", "trainer.precision=32-true"
    assert train(*words)["train"]["epochs"] == 1


@pytest.mark.slow
def test_the_id_covers_code_and_data_but_no_folder_of_outputs():
    seen = [train(dry_run=True)["id"]]
    write_lines("plot.py", ["import lab.line"])
    assert train("paths.output=elsewhere", dry_run=True)["id"] == seen[0]
    for name in ("lab/line.py", "data/top.txt"):
        Path(name).write_text(Path(name).read_text().replace("1", "2"))
        seen.append(train(dry_run=True)["id"])
    assert len(set(seen)) == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("word", "fault"),
    [
        ("model.optimiser.lr=1", "did you mean 'model.optimizer.lr'"),
        ("+model.paws=1", "did you mean 'model.pause'"),
        ("model._target_=lab.line.Linee", "did you mean 'Line'"),
        ("model.optimizer._target_=troch.optim.SGD", "cannot be found"),
        ("+trainer.max_epoch=1", "did you mean 'trainer.max_epochs'"),
        ("+model.optimizer.momentun=1", "did you mean 'model.optimizer.momentum'"),
        ("+callbacks.best.save_top=1", "save_top_k"),
        ("+trainer.accelerator=tpu", "unknown trainer.accelerator"),
    ],
)
def test_a_mistake_is_refused_before_any_run(word, fault):
    with pytest.raises(InputError, match=fault):
        train(word, dry_run=True)


@pytest.mark.slow
def test_a_sweep_searches_by_what_the_checkpoint_monitors(inline):
    line = Path("lab/line.py")
    line.write_text(line.read_text().replace("val/loss", "val/gap"))
    words = "model.optimizer.lr=0.001,0.1", "trainer.max_epochs=1", "callbacks.best.monitor=val/gap"
    sweep = partial(ablatory.sweep, *words, "logger=none", lightning=True, config_name="train")
    results = sweep()
    gaps = [ablatory.runs("show", x["run"])["valid"]["gap"] for x in results["trials"]]
    assert results["best"]["value"] == min(gaps) < max(gaps)
    with pytest.raises(InputError, match="name the validation metric"):
        sweep("callbacks.best.monitor=train/loss")


@pytest.mark.slow
def test_two_ranks_train_together_and_count_each_test_example_once():
    run = train("+trainer.devices=2", "+trainer.strategy=ddp_spawn", "+trainer.accelerator=cpu")
    assert run["status"] == "done", run["error"]
    assert (run["train"]["updates"], run["test"]["x"]) == (24, pytest.approx(0.5))


@pytest.mark.slow
def test_a_stopped_run_goes_on_from_its_last_epoch(monkeypatch):
    monkeypatch.setenv("EPOCHS", str(epochs := Path("epochs.txt").resolve()))
    with running("train", "--lightning", "-cn", "train", "+model.pause=0.3") as process:
        wait_until(lambda: epochs.exists() and "4" in epochs.read_text())
        os.kill(process.pid, signal.SIGINT)
        process.communicate(timeout=60)
    run = train("+model.pause=0.3")
    begun = epochs.read_text().split()
    assert (begun.count("0"), begun[-1], run["train"]["updates"]) == (1, "7", 48)
    unbroken = train()
    assert run["valid"]["loss"] == unbroken["valid"]["loss"]  # the best was before the stop
