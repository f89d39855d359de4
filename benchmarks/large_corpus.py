"""Time and peak memory of each pass over a large generated corpus, each in a process of its own.

    python benchmarks/large_corpus.py FOLDER --pairs 500000 5000000

The folder needs 0.7 GB for each million pairs. With `--phases`, later ones go on from earlier ones.
A copying function stands in for the teacher, so `distil` measures all but the model's own work.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np

from ablatory.config.overrides import parse_override
from ablatory.engine.planner import Run
from ablatory.engine.provenance import peak_megabytes
from ablatory.engine.step import Context, Place
from ablatory.engine.store import Store, Work
from ablatory.machine.cpu import processor
from ablatory.recipes.seq2seq.recipe import Seq2SeqRecipe
from ablatory.recipes.seq2seq.steps import distil
from ablatory.text.batches import BatchOrder
from ablatory.text.encoded import EncodedSplit

PHASES = ("hash", "plan", "prepare", "start", "align", "distil")
SPLITS = {"train": None, "valid": 3000, "test": 3000}
WORDS, MEAN_WORDS, CHUNK = 100_000, 20, 50_000
SYLLABLES = {"en": ("bcdfghlmnprstw", "aeiouy"), "de": ("bdfgklmnrstwzß", "aeiouäöü")}


def generate(pairs: int) -> None:
    """Words by Zipf's law. A target is its source word for word, with a tenth of them left out."""
    draws, lexicons = np.random.default_rng(0), {}
    for language, (consonants, vowels) in SYLLABLES.items():
        syllables = np.array([x + y for x in consonants for y in vowels])
        sizes = 1 + np.log10(np.arange(1, WORDS + 1) * 3).astype(int) * 3 // 4
        lexicons[language] = np.array(["".join(draws.choice(syllables, n)) for n in sizes], object)
    for split, size in SPLITS.items():
        with open(f"{split}.en", "w") as sources, open(f"{split}.de", "w") as targets:
            for start in range(0, size or pairs, CHUNK):
                lengths = 3 + draws.gamma(
                    3, (MEAN_WORDS - 2.5) / 3, min(CHUNK, (size or pairs) - start)
                )
                ends = np.cumsum(lengths.astype(int))
                words = (WORDS ** draws.random(ends[-1])).astype(int) - 1
                translated = np.where(draws.random(ends[-1]) < 0.1, "", lexicons["de"][words])
                for file, side in ((sources, lexicons["en"][words]), (targets, translated)):
                    flat = side.tolist()
                    spans = zip([0, *ends.tolist()], ends.tolist(), strict=False)
                    file.writelines(" ".join(filter(None, flat[x:y])) + ".\n" for x, y in spans)


def planned(*more: str) -> Run:
    files = [f"data.{split}=[{split}.en,{split}.de]" for split in SPLITS]
    words = ["data=files", *files, "tokenizer.vocab_size=32000", "optim.batch_tokens=4096", *more]
    return Seq2SeqRecipe((), Store("runs")).plan_run(list(map(parse_override, words)))


def make(kind: str, run: Run) -> None:
    step, work = run.named_steps[kind], Work(Path(kind))
    shutil.rmtree(kind, ignore_errors=True)
    work.output.mkdir(parents=True)
    inputs, alone = {"prepare": Path("prepare/output")}, Place(0, 1, "cpu", Path())
    step.run(Context(step.config, step.settings, inputs, work, alone, {"threads": 2}))


def perform(phase: str) -> None:
    if phase in ("hash", "plan"):
        planned()
    elif phase == "start":
        split = EncodedSplit(Path("prepare/output"), "train")
        split.take(BatchOrder(split.source.lengths, split.target.lengths, 4096, seed=1).rows(0))
    elif phase == "distil":
        with patch.object(distil, "translator_of", return_value=list):
            make(phase, planned("teacher=at"))
    else:
        make(phase, planned("decoder=nat_fertility"))


def measure(folder: Path, pairs: int, phases: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    again = [sys.executable, __file__, str(folder)]
    cache = {"XDG_CACHE_HOME": str(folder / "cache")}
    if not Path("test.de").exists():
        subprocess.run([*again, "--only=generate", f"--pairs={pairs}"], check=True)
        time.sleep(3)  # a file that has only just been written is not remembered
    for phase in phases:
        if phase == "hash":
            shutil.rmtree("cache", ignore_errors=True)
        print(f"| {pairs:,} | {phase} | ", end="", flush=True)
        subprocess.run([*again, f"--only={phase}"], check=True, env=os.environ | cache)


if __name__ == "__main__":
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("folder", type=lambda name: Path(name).resolve())
    command.add_argument("--pairs", type=int, nargs="+", default=[500_000, 5_000_000])
    command.add_argument("--phases", nargs="*", choices=PHASES, default=PHASES)
    command.add_argument("--only", help=argparse.SUPPRESS)
    arguments = command.parse_args()
    if arguments.only == "generate":
        generate(arguments.pairs[0])
    elif arguments.only:
        started, worked = time.perf_counter(), time.process_time()
        with patch("ablatory.scan_cache.say"):
            perform(arguments.only)
        seconds, worked = time.perf_counter() - started, time.process_time() - worked
        print(f"{seconds:.1f} | {worked:.1f} | {peak_megabytes():,} |")
    else:
        print(f"On {processor()}\n| pairs | phase | seconds | processor seconds | peak MB |")
        for count in arguments.pairs:
            measure(arguments.folder / str(count), count, arguments.phases)
