"""Small models, runs and records for the tests."""

import json
import shutil
import subprocess
import sys
from collections import deque
from dataclasses import asdict
from functools import cache
from pathlib import Path

import numpy as np
import torch

from ablatory.analysis.summary import tabulate
from ablatory.analysis.table import Replicate, Row, StudyTable
from ablatory.config.overrides import parse_override
from ablatory.engine.result import Result
from ablatory.engine.store import Store, take_inventory
from ablatory.engine.worker import Task, perform
from ablatory.files import digest
from ablatory.metrics import Bleu, Chrf, Conventions
from ablatory.nn.shape import Shape
from ablatory.recipes.seq2seq.composer import Seq2SeqComposer
from ablatory.recipes.seq2seq.contract.subject import SMALL, Subject
from ablatory.recipes.seq2seq.recipe import Seq2SeqRecipe
from ablatory.text import demo

REPOSITORY = Path(__file__).parents[1]
TOY_MODEL = ["model.width=16", "model.ffn=32", "model.encoder_layers=1", "model.decoder_layers=1"]
ABLATORY = [sys.executable, "-m", "ablatory"]

packaged_composer = cache(Seq2SeqComposer)


def config_of(*overrides):
    return packaged_composer().compose(list(map(parse_override, overrides)))


def tracked(*patterns):
    """The repository's files that git knows; none outside a clone."""
    if not (shutil.which("git") and (REPOSITORY / ".git").exists()):
        return []
    listed = subprocess.check_output(
        ["git", "ls-files", "-z", *patterns], cwd=REPOSITORY, text=True
    )
    return listed.split("\0")[:-1]


def options(group):
    return sorted(file.stem for file in (REPOSITORY / "conf" / group).glob("*.yaml"))


def small_model(*overrides, seed=0):
    return Subject(config_of(*SMALL, *overrides)).model(seed)


def write_lines(path, lines):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return str(path)


def write_pairs(path, pairs):
    return write_lines(path, (f"{source}\t{target}" for source, target in pairs))


def toy(*overrides):
    """Overrides for a run of a fraction of a second, on files in the working folder."""
    for split, size in (("train", 200), ("valid", 12), ("test", 15)):
        if not Path(f"{split}.tsv").exists():
            write_pairs(f"{split}.tsv", demo.generate(200)[split][:size])
    data = ["data=files", "data.train=train.tsv", "data.valid=valid.tsv", "data.test=test.tsv"]
    short = ["tokenizer.vocab_size=200", "optim.batch_tokens=300", "trainer.max_steps=6"]
    quiet = ["metrics=[bleu,chrf]", "logger=none", "trainer=cpu", "launcher.threads=1"]
    return [*data, *TOY_MODEL, *short, *quiet, *overrides]


def plan(*overrides):
    return Seq2SeqRecipe((), Store()).plan_run(list(map(parse_override, overrides)))


def weights_of(run):
    return torch.load(Path(run["dir"], "train", "weights.pt"))


def list_as_published(file):
    """So that an edit to a step's file does not count as damage."""
    record = file.with_name("step.json")
    whole = json.loads(record.read_text())
    whole["files"][file.name] = take_inventory(file.parent)[1][file.name]
    record.write_text(json.dumps(whole))


def curve_of(run):
    return json.loads(Path(run["dir"], "train", "step.json").read_text())["summary"]["curve"]


def contents(folder, but=None):
    files = (file for file in Path(folder).rglob("*") if file.is_file() and file.name != but)
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


def command_line(*words, **options):
    return subprocess.run([*ABLATORY, *words], capture_output=True, text=True, **options)


class InlinePool:
    def __init__(self):
        self.tasks = deque()

    def start(self, task):
        self.tasks.append(Task(**json.loads(json.dumps(asdict(task)))))

    def wait(self, seconds):
        task = self.tasks.popleft()
        return task.id, 0 if perform(task) else 1

    def stop(self, step_id):
        pass

    def preload(self, modules):
        pass

    def close(self):
        pass


REFERENCES = [target for _, target in demo.generate(200)["test"][:80]]


def noisy(rate, seed, references=REFERENCES):
    """The references with a share of their words spoilt."""
    draws = np.random.default_rng(seed)
    return [
        " ".join("x" if draws.random() < rate else word for word in line.split())
        for line in references
    ]


def record_of(outputs, references=REFERENCES, /, tokenize="13a", **changes):
    conventions = Conventions(tokenize, ideographic=False)
    metrics = {"bleu": Bleu(conventions), "chrf": Chrf(conventions)}
    run = {
        "data": {"train": 200, "valid": 12, "test": len(outputs)},
        "dropped": {},
        "cut": {"valid": 0, "test": 0},
        "seen_in_training": 0,
        "curve": [{"update": 50, "valid/loss": 2.0}, {"update": 100, "valid/loss": 2.0}],
        "valid": {"bleu": 1.0, "chrf": 1.0, "loss": 2.0},
        "train": {"parameters": 1000, "epochs": 2.0},
        "context": {"hardware": "a", "precision": "32-true", "libraries": {"torch": "2"}},
        "code": {"train": {"ablatory": "a"}},
    }
    measurements = {name: metric(outputs, [references]) for name, metric in metrics.items()}
    lengths = np.array([len(line.split()) for line in references])
    return Result(
        measurements, digest(outputs), digest([references]), lengths=lengths
    ).with_saved_run(run | changes)


def row(label, rate=0.2, seeds=(1, 2, 3), references=REFERENCES, **changes):
    records = [record_of(noisy(rate, seed, references), references, **changes) for seed in seeds]
    return Row(
        label, [Replicate(f"r{digest([label, n])}", n, result=x) for n, x in enumerate(records)]
    )


def table(*rows, **more):
    return tabulate(StudyTable("name", None, "bleu", list(rows), **more))


def shape_of(width, heads, kv_heads):
    model = config_of(f"model.width={width}", "attention.heads=1").model.model_dump()
    return Shape(**model, vocabulary=20, heads=heads, kv_heads=kv_heads)


def packaged_recipe():
    recipe = Seq2SeqRecipe()
    recipe.composer = packaged_composer()
    return recipe
