"""The studies that `faults.py` kills. Each has four runs, and its files in the working folder."""

import shlex
import sys
from pathlib import Path

from ablatory.files import write_text
from ablatory.text import demo

PACKAGED = """
base:
  data: files
  data.train: train.tsv
  data.valid: valid.tsv
  data.test: test.tsv
  tokenizer.vocab_size: 200
  model: {width: 16, ffn: 32, encoder_layers: 1, decoder_layers: 1, dropout: 0.1}
  optim: {batch_tokens: 200, lr: 0.02}
  trainer: {accelerator: cpu, average: 2, checkpoint_seconds: 0.05}
rows:
  teacher: {}
  student: {decoder: nat_fertility, teacher: at}
seeds: [1, 2]
"""
SCRIPT = """
import fcntl, json, os, random, sys, time
from pathlib import Path

rate, seed, updates = map(float, sys.argv[1:])
folder = Path(os.environ["ABLATORY_CHECKPOINTS"])
lock = open(folder / "lock", "w")
fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # fails if an orphan still trains here
state = folder / "state.json"
done, error = json.loads(state.read_text()) if state.exists() else (0, seed)
for step in range(done + 1, int(updates) + 1):
    error -= rate * (error + random.Random(f"{seed} {step}").random())
    with open(os.environ["ABLATORY_PROGRESS"], "a") as progress:
        print(json.dumps({"step": step, "valid_loss": error**2}), file=progress)
    time.sleep(0.05)
    (folder / "next").write_text(json.dumps([step, error]))
    (folder / "next").replace(state)
print(json.dumps({"valid": {"loss": error**2}, "test": {"loss": error**2}}))
"""
MODULE = """
import pytorch_lightning as pl
import torch

class Line(pl.LightningModule):
    def __init__(self, rate):
        super().__init__()
        self.net, self.rate = torch.nn.Linear(4, 1), rate

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.rate, momentum=0.9)

    def training_step(self, batch):
        return (self.net(batch)[:, 0] - batch.sum(1)).square().mean()

    def validation_step(self, batch):
        self.log("val/loss", self.training_step(batch))

    def test_step(self, batch):
        self.log("test/loss", self.training_step(batch))

class Points(pl.LightningDataModule):
    def train_dataloader(self):  # in order, since a resumed run would shuffle in another way
        return torch.utils.data.DataLoader(torch.arange(256.0).sin().view(-1, 4), 8)

    val_dataloader = test_dataloader = train_dataloader
"""
CONFIG = """
model: {_target_: line.Line, rate: 0.001}
data: {_target_: line.Points}
trainer: {_target_: pytorch_lightning.Trainer, accelerator: cpu, max_epochs: 1}
callbacks:
  best: {_target_: pytorch_lightning.callbacks.ModelCheckpoint, monitor: val/loss}
"""


def packaged(updates: int) -> list[str]:
    """Return the words for a teacher and its student."""
    for split, size in (("train", 100), ("valid", 8), ("test", 20)):
        pairs = demo.generate(100)[split][:size]
        write_text(Path(f"{split}.tsv"), "".join(f"{a}\t{b}\n" for a, b in pairs))
    write_text(Path("faults.yaml"), PACKAGED)
    return ["faults.yaml", f"trainer.max_steps={updates}", f"trainer.validate_every={updates // 3}"]


def script(updates: int) -> list[str]:
    """Return the words for a program that resumes from its own checkpoints."""
    write_text(Path("descend.py"), SCRIPT)
    command = f"{shlex.quote(sys.executable)} descend.py {{rate}} {{seed}} {updates}"
    return ["--script", command, "rate=0.01,0.02", "seed=1,2"]


def lightning(updates: int) -> list[str]:
    """Return the words for a LightningModule that trains for that many short epochs."""
    write_text(Path("line.py"), MODULE)
    Path("conf").mkdir()
    write_text(Path("conf/line.yaml"), CONFIG)
    varied = ["model.rate=0.001,0.002", "seed=1,2"]
    return ["--lightning", "--config-name=line", f"trainer.max_epochs={updates}", *varied]


STUDIES = {each.__name__: each for each in (packaged, script, lightning)}
