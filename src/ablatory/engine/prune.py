"""Frees the space that no kept run needs."""

import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ablatory.config.schema import SHARED_GROUPS
from ablatory.engine.claims import PRUNING, forget_the_dead, steps_in_use
from ablatory.engine.runs import MANIFEST_FILE, StoredRun, all_runs
from ablatory.engine.store import WEIGHTS_FILE, Store
from ablatory.errors import InputError
from ablatory.files import digest

OURS = re.compile(r"(r|[a-z_]+-)[0-9a-f]{16}")
"""ABLATORY_HOME may point at a folder in which other things live."""
CONDEMNED = ".removed-"


@dataclass(frozen=True)
class Waste:
    path: Path
    reason: str

    @cached_property
    def size(self) -> int:
        with suppress(FileNotFoundError):  # another command was faster
            return sum(at.lstat().st_size for at in (self.path, *self.path.rglob("*")))
        return 0


class Scope(NamedTuple):
    """What may go beside that which nothing needs."""

    weights: bool = False
    unfinished: bool = False


class Pruning:
    """The store as it stands now, with `queued` as the steps that a cluster has taken on."""

    def __init__(self, store: Store, queued: Collection[str], scope: Scope) -> None:
        self.store, self.scope = store, scope
        self.runs = all_runs(store)
        for link in store.home.glob("r*/*/step.json"):
            folder = link.parents[1]
            if OURS.fullmatch(folder.name) and not (folder / MANIFEST_FILE).exists():
                raise InputError(
                    f"{folder / MANIFEST_FILE} is missing, so its steps would seem unused; "
                    "ask for the run again, or remove its folder"
                )
        self.in_use = steps_in_use(store) | set(queued)
        self.busy = list(filter(self._is_busy, self.runs))
        self.kept = {*filter(self._is_worth_keeping, self.runs), *self.busy}
        self.failed_seeds = [] if scope.unfinished else self._failed_seeds()
        self.kept.update(self.failed_seeds)

    def waste(self) -> list[Waste]:
        """Runs come first, so that a pruning cut short leaves none without its steps."""
        found = [*self._runs(), *self._steps(), *self._work(), *self._leftovers()]
        return [*found, *self._weights()] if self.scope.weights else found

    def _failed_seeds(self) -> list[StoredRun]:
        """Return the failed seeds of kept runs. Without them, a report shows the lucky ones."""
        rows = {_without_seed(run) for run in self.kept}
        failed = (run for run in self.runs if run not in self.kept and run.status == "failed")
        return [run for run in failed if _without_seed(run) in rows]

    def _is_busy(self, run: StoredRun) -> bool:
        unmade = [step for step in run.steps.values() if step not in run.store]
        return not self.in_use.isdisjoint([run.last_step, *unmade])

    def _is_worth_keeping(self, run: StoredRun) -> bool:
        costly = (x for name, x in run.steps.items() if name in (run.costly_steps or [name]))
        if any(step in run.store for step in costly):
            return True
        resumable = filter(self._would_resume, run.steps.values())
        return any(run.store.work(step).has_checkpoints for step in resumable)

    def _runs(self) -> Iterator[Waste]:
        for run in self.runs:
            if run not in self.kept and OURS.fullmatch(run.id):
                yield Waste(run.folder, f"{run.status}, and has no weights")

    def _steps(self) -> Iterator[Waste]:
        for folder in self._folders("steps", spared=self._needed):
            yield Waste(folder, "no kept run uses it")
        for folder in self._folders("jobs", spared=self._needed):
            yield Waste(folder, "Slurm's files of a step that no kept run uses")

    def _work(self) -> Iterator[Waste]:
        resumable = set(filter(self._would_resume, self._needed))
        failures = set(filter(self.store.failure, _steps_of(self.failed_seeds)))
        for folder in self._folders("work", spared=self._needed_now | resumable):
            if folder.name in failures:
                work = self.store.work(folder.name)
                for left in filter(Path.exists, (work.checkpoints, work.logged)):
                    yield Waste(left, "left by a failed seed; its failure stays")
            elif self.store.work(folder.name).has_checkpoints:
                yield Waste(folder, "checkpoints of a step, which would then start over")
            else:
                yield Waste(folder, "left by a step that stopped")

    def _leftovers(self) -> Iterator[Waste]:
        for folder in [] if self.in_use - {PRUNING} else self._folders("code", spared=()):
            yield Waste(folder, "a command's copy of your components")
        for pattern in (f"{CONDEMNED}*", f"*/{CONDEMNED}*"):
            for folder in sorted(self.store.home.glob(pattern)):
                if OURS.fullmatch(folder.name.removeprefix(CONDEMNED)):
                    yield Waste(folder, "left by a pruning that stopped")

    def _weights(self) -> Iterator[Waste]:
        """Spare the weights that another run rests on, which are a part of its id."""
        spared = self._needed_now | {step for run in self.kept for step in run.outside_steps}
        spared |= {step for run in self.kept if run.status != "done" for step in run.steps.values()}
        for step in sorted(self._needed - spared):
            if (file := self.store.folder(step) / WEIGHTS_FILE).is_file():
                yield Waste(file, "weights of a finished run; its outputs and scores stay")

    @cached_property
    def _needed_now(self) -> set[str]:
        return self.in_use | _steps_of(self.busy)

    @cached_property
    def _needed(self) -> set[str]:
        return self.in_use | _steps_of(self.kept)

    def _would_resume(self, step: str) -> bool:
        if self.scope.unfinished or not self.store.work(step).folder.exists():
            return False
        failure = self.store.failure(step)
        return not failure or failure["status"] not in ("failed", "pruned")

    def _folders(self, part: str, spared: Collection[str]) -> list[Path]:
        found = sorted(self.store.home.glob(f"{part}/*"))
        return [at for at in found if OURS.fullmatch(at.name) and at.name not in spared]


def remove(
    store: Store, agreed: Sequence[Waste], queued: Collection[str], scope: Scope
) -> list[Waste]:
    """Remove those of the `agreed` that no command has claimed since."""
    with store.lock(PRUNING):
        still_waste = {each.path for each in Pruning(store, queued, scope).waste()}
        removed = [each for each in agreed if each.path in still_waste]
        folders = [_condemn(each.path) for each in removed]
        forget_the_dead(store)
    for folder in filter(None, folders):
        with suppress(FileNotFoundError):
            shutil.rmtree(folder)
    return removed


def _condemn(path: Path) -> Path | None:
    """Take a folder away by one rename, as it came, and return what is then left to delete."""
    if path.is_symlink() or not path.is_dir():
        path.unlink()
        return None
    if path.name.startswith(CONDEMNED):
        return path
    shutil.rmtree(condemned := path.with_name(CONDEMNED + path.name), ignore_errors=True)
    return path.rename(condemned)


def _without_seed(run: StoredRun) -> str:
    config = run.manifest["config"]
    return digest(
        [{x: y for x, y in config.items() if x not in ("seed", *SHARED_GROUPS)}, run.flags]
    )


def _steps_of(runs: Collection[StoredRun]) -> set[str]:
    return {step for run in runs for step in (*run.steps.values(), *run.outside_steps)}
