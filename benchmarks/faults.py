"""Kills a study at random moments, and checks that it ends as an unbroken one does.

When the study ends before the kills are used up, it is checked, and begun again in an empty store.
It needs Linux.
"""

import argparse
import os
import random
import shutil
import signal
import time
from collections import Counter
from contextlib import chdir, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from fault_studies import STUDIES
from warm import Command, children, is_alive

from ablatory.engine.runs import all_runs
from ablatory.engine.store import Store
from ablatory.files import Json, file_sha256, read_json

BLOWS = {
    "SIGKILL to every process": (signal.SIGKILL, 4),
    "SIGKILL to the command": (signal.SIGKILL, 2),
    "SIGKILL to a worker": (signal.SIGKILL, 1),
    "SIGKILL to the fork server": (signal.SIGKILL, 1),
    "SIGTERM to the command": (signal.SIGTERM, 1),
    "SIGINT to the command": (signal.SIGINT, 1),
}
"""Each one's signal, and its weight in the draw."""
PATIENCE = 600


@dataclass
class Outcome:
    studies: int = 0
    blows: Counter[str] = field(default_factory=Counter)
    struck: Counter[str] = field(default_factory=Counter)
    """The kinds of step that were being made."""
    faults: list[str] = field(default_factory=list)


class KilledStudy:
    """A small study in the working folder, which is killed and started again."""

    def __init__(self, updates: int, seed: int, kind: str = "packaged") -> None:
        places = ["launcher.workers=2", "launcher.threads=1", "logger=none"]
        self.words = ["study", *STUDIES[kind](updates), *places, "study.name=faults"]
        self.draws, self.outcome = random.Random(seed), Outcome()
        self._processes: list[int] = []

    def run(self, kills: int, longest_life: float) -> Outcome:
        """A life is timed as a multiple of what the command takes when all is in the store."""
        expected = self._study(kills=0, life=0)
        started = time.perf_counter()
        self._live(kills=0, life=0)
        life = longest_life * (time.perf_counter() - started)
        while self.outcome.blows.total() < kills:
            self.outcome.studies += 1
            found = self._study(kills, life)
            differing = [key for key in expected | found if expected.get(key) != found.get(key)]
            self.outcome.faults += [f"study {self.outcome.studies}: {key}" for key in differing]
        return self.outcome

    def _study(self, kills: int, life: float) -> Json:
        os.environ["ABLATORY_HOME"] = f"store-{self.outcome.studies}"
        shutil.rmtree("reports", ignore_errors=True)
        while not self._live(kills, life):
            pass
        deadline = time.monotonic() + PATIENCE
        while any(map(is_alive, self._processes)) and time.monotonic() < deadline:
            time.sleep(0.05)
        return _results(Store(), Path("reports/faults"))

    def _live(self, kills: int, life: float) -> bool:
        """Whether the command got to its end. The next starts at once, beside any orphans."""
        before = self.outcome.blows.total()
        with closing(Command(self.words)) as command:
            self._processes.append(command.server)
            while self.outcome.blows.total() < kills:
                if command.wait(self.draws.uniform(0, life)) is not None:
                    break
                if self._strike(command):
                    break
            _, errors = command.communicate(PATIENCE)
        was_struck = self.outcome.blows.total() > before
        if "Traceback" in errors or "damaged" in errors or (command.returncode and not was_struck):
            raise AssertionError(f"the command ended with status {command.returncode}:\n{errors}")
        return command.returncode == 0

    def _strike(self, command: Command) -> bool:
        """Whether the blow ends the command, as a worker's death does not."""
        [blow] = self.draws.choices(list(BLOWS), [weight for _, weight in BLOWS.values()])
        store, workers = Store(), children(command.server)
        held = [lock.name for lock in store.home.glob("locks/*-*") if store.is_locked(lock.name)]
        victims = {
            "every process": [command.pid, command.server, *workers],
            "the command": [command.pid],
            "the fork server": [command.server],
            "a worker": workers[:1],
        }[blow.partition(" to ")[2]]
        if not (victims := list(filter(is_alive, victims))):
            return False
        for victim in victims:
            with suppress(ProcessLookupError):
                os.kill(victim, BLOWS[blow][0])
        self._processes += workers
        self.outcome.blows[blow] += 1
        self.outcome.struck.update({name.split("-")[0] for name in held} - {"launch"} or ["none"])
        return "worker" not in blow


def _results(store: Store, report: Path) -> Json:
    """The bytes of every output that holds no time, and the table."""
    untimed = [
        file
        for file in store.home.glob("steps/*/*")
        if file.name not in ("step.json", "log.txt", "result.json")
    ]
    runs = all_runs(store)
    if len({run.result().outputs for run in runs}) != 4:
        raise AssertionError("the four runs' outputs must differ, or a mix-up would not show")
    return {
        **{str(file.relative_to(store.home)): _contents(file) for file in untimed},
        **{f"{run.id}'s damage": run.damage for run in runs},
        **{f"{run.id}'s curve": _curve(run.result().saved_run()) for run in runs},
        "the table": [row["metrics"] for row in read_json(report / "results.json")["rows"]],
    }


def _contents(file: Path) -> object:
    """Lightning's checkpoint also holds the store's path, so there only the weights count."""
    if file.match("fit-*/weights.pt"):
        return {name: x.tolist() for name, x in torch.load(file)["state_dict"].items()}
    return file_sha256(file)


def _curve(run: Json) -> list[Json]:
    return [point | {"seconds": None} for point in run["curve"]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--study", choices=STUDIES, default="packaged")
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--updates", type=int, default=30, help="of each training")
    parser.add_argument("--life", type=float, default=4, help="the longest, in start-up times")
    parser.add_argument("--seed", type=int, default=0)
    asked = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    with TemporaryDirectory() as folder, chdir(folder):
        outcome = KilledStudy(asked.updates, asked.seed, asked.study).run(asked.kills, asked.life)
    print(f"{outcome.blows.total()} kills, in {outcome.studies} studies: {dict(outcome.blows)}")
    print(f"Steps under way: {dict(outcome.struck)}")
    print(*outcome.faults or ["Every study ended as the unbroken one did."], sep="\n")
    raise SystemExit(bool(outcome.faults))
