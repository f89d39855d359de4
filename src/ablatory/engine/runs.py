"""The store's runs. A run's folder names its steps, and links to them."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, NotRequired, TypedDict, cast

from ablatory.config.places import PACKAGE
from ablatory.config.schema import Config, OpenConfig
from ablatory.engine.result import RESULT, RESULT_SPLITS, Result
from ablatory.engine.store import (
    FORMAT,
    MARKER_FILE,
    CopiedSteps,
    Failure,
    Store,
    check_format,
    find_damage,
    has_weights,
    read_if_whole,
    read_record,
)
from ablatory.errors import InputError
from ablatory.files import Json, digest, flush_to_disk, user_path, write_json
from ablatory.measurement import FORMULAS, Formula

MANIFEST_FILE = "run.json"
MANIFEST_KEYS = {"overrides": list, "config": dict, "steps": dict, "import_roots": list}
STEPS = re.compile(r"([a-z_]+=[a-z_]+-[0-9a-f]{16} ?)+")
"""Names and ids become paths, which must not lead out of the store."""


FIRST_RECIPE = "seq2seq"
"""The recipe of the runs and reports that name none."""


class Manifest(TypedDict):
    format: int
    recipe: NotRequired[str]
    flags: NotRequired[list[str]]
    overrides: list[str]
    config_dirs: NotRequired[list[str]]
    config: Json
    notes: NotRequired[Sequence[str]]
    trainings: NotRequired[list[str]]
    steps: dict[str, str]
    outside: dict[str, str]
    import_roots: list[str]


@dataclass(frozen=True)
class StoredRun:
    """A run in a store. A packaged recipe's subclass knows what else its steps hold."""

    Config: ClassVar[type[Config]] = OpenConfig
    formulas: ClassVar[Mapping[str, Formula]] = FORMULAS
    required_steps: ClassVar[Sequence[str]] = ()
    costly_steps: ClassVar[Sequence[str] | None] = None
    """The steps for whose sake `runs prune` keeps an unfinished run; None is all."""

    store: Store
    id: str

    @property
    def folder(self) -> Path:
        return self.store.home / self.id

    def register(self, manifest: Manifest, settings: Sequence[Json]) -> None:
        """Enter a run that the user has asked for, with its steps' settings, before it is made."""
        *_, last = manifest["steps"].values()
        if not (read_manifest(str(self.folder)) and last in self.store):
            self._write(manifest)
        for name, step_id in manifest["steps"].items():
            with suppress(OSError):  # the links are a convenience, and may be there already
                (self.folder / name).symlink_to(f"../steps/{step_id}")

    def _write(self, manifest: Manifest) -> None:
        write_json(self.folder / MANIFEST_FILE, manifest)
        flush_to_disk(self.folder / MANIFEST_FILE)

    @cached_property
    def manifest(self) -> Manifest:
        if not (manifest := read_manifest(f"{self.store.home}/{self.id}")):
            raise InputError(
                f"{self.folder / MANIFEST_FILE} is damaged; asking for the run writes it again"
            )
        return manifest

    @cached_property
    def config(self) -> Any:
        return self.Config.from_written(self.manifest["config"])

    @property
    def steps(self) -> dict[str, str]:
        return dict(self.manifest["steps"])

    @property
    def outside_steps(self) -> list[str]:
        """The steps of other runs that this one rests on."""
        return [Path(folder).name for folder in self.manifest.get("outside", {}).values()]

    @property
    def last_step(self) -> str:
        return next(reversed(self.manifest["steps"].values()))

    @property
    def recipe(self) -> str:
        return self.manifest.get("recipe", FIRST_RECIPE)

    @property
    def flags(self) -> list[str]:
        return self.manifest.get("flags", [])

    @property
    def overrides(self) -> list[str]:
        """The overrides that ask for this very run."""
        return self.manifest["overrides"]

    @property
    def has_weights(self) -> bool:
        return any(has_weights(self.store.place(step)) for step in self.steps.values())

    @property
    def trainings(self) -> list[str]:
        """The ids of the trainings that it rests on."""
        return self.manifest.get("trainings", [])

    @property
    def hazards(self) -> list[str]:
        """What loading the run would execute, beyond this package."""
        return []

    def variant(self) -> str:
        """Name what it shares with the other seeds of its row."""
        return digest([self.config.variant(), self.flags])

    @property
    def command(self) -> str:
        flags = [f"--config-dir={folder}" for folder in self.manifest.get("config_dirs", [])]
        return shlex.join(["ablatory", "train", *self.overrides, *self.flags, *flags])

    @property
    def failure(self) -> Failure | None:
        return next(filter(None, map(self.store.failure, self.steps.values())), None)

    @property
    def status(self) -> str:
        if self.last_step in self.store:
            return "done"
        if any(map(self.store.is_locked, self.steps.values())):
            return "running"
        status = failure["status"] if (failure := self.failure) else "unfinished"
        return "failed" if status in ("killed", "blocked", "restarting") else status

    @property
    def damage(self) -> str | None:
        """What is wrong with its steps, found by reading every file."""
        folders = map(self.store.folder, self.steps.values())
        return next(filter(None, (find_damage(at, thorough=True) for at in folders)), None)

    def settings(self, step: str) -> Json:
        """Return what decided the output of one of its steps; empty if that is not made."""
        return settings_in(self.store.folder(self.steps[step]))

    def result(self) -> Result:
        if fault := find_damage(folder := self.store.folder(self.last_step), thorough=True):
            raise InputError(f"{fault}; `{self.command}` makes it again")
        return Result.load(folder / RESULT, self.formulas)

    def describe(self, status: str | None = None, damage: str | None = None) -> Json:
        """Return the run as `--json` prints it."""
        status, steps, place = status or self.status, self.steps, self.store.place
        result = f"{place(self.last_step)}/{RESULT}.json"
        measured = (status == "done" and read_if_whole(result)) or {}
        if status == "done" and not measured.keys() >= {"run", "metrics"}:
            damage, measured = damage or f"{result} is damaged or missing", {}
        failure = None if damage or status in ("done", "running") else self.failure
        if damage:
            status = "damaged"

        run, metrics = measured.get("run", {}), measured.get("metrics", {})
        finished = [step.split("-")[0] for step in steps.values() if step in self.store]
        return {
            "format": FORMAT,
            "id": self.id,
            "recipe": self.recipe,
            "dir": f"{self.store.home}/{self.id}",
            "status": status,
            "overrides": self.overrides,
            "command": self.command,
            "config": self.manifest["config"],
            "steps": {"ran": [], "reused": finished},
            **self.describe_figures(run),
            "signatures": {name: each["signature"] for name, each in metrics.items()},
            "context": run.get("context"),
            "has_weights": self.has_weights,
            "error": f"{damage}; the command, with --weights, mends it"
            if damage
            else failure and failure["reason"],
            "log": failure and failure["log"],
        }

    def describe_figures(self, run: Json) -> Json:
        return {split: run.get(split, {}) for split in RESULT_SPLITS}


@cache
def packaged_recipe(name: str) -> Any:
    """Return a recipe's class, or None for a user's, whose code a stored file cannot ask for."""
    if not (name.isidentifier() and (PACKAGE / "recipes" / name / "recipe.py").exists()):
        return None
    return import_module(f"ablatory.recipes.{name}.recipe").RECIPE


@cache
def _stored_class(recipe: str) -> type[StoredRun]:
    return found.Stored if (found := packaged_recipe(recipe)) else StoredRun


def all_runs(store: Store) -> list[StoredRun]:
    """Return the store's runs, oldest first."""
    found = []
    for name in os.listdir(store.home) if store.home.is_dir() else []:
        with suppress(FileNotFoundError, NotADirectoryError):
            if name.startswith("r"):
                found.append((os.stat(f"{store.home}/{name}/{MANIFEST_FILE}").st_mtime_ns, name))
    return [_open(store, name) for _, name in sorted(found)]


def find_run(name: str | Path, store: Store) -> StoredRun:
    """Find a run by its id, a unique prefix of that, or its folder in any store."""
    folder = user_path(name).resolve()
    if (folder / MANIFEST_FILE).is_file():
        if (
            not any(map(Path.is_dir, folder.iterdir()))
            and not (folder.parent / MARKER_FILE).exists()
        ):
            raise InputError(f"{folder} was copied without its steps; copy it with `cp -rL`")
        return _open(Store(folder.parent), folder.name)
    found = [run for run in all_runs(store) if name and run.id.startswith(str(name))]
    if not found:
        raise InputError(f"no run '{name}' in {store.home}; `ablatory runs` lists them")
    if len(found) > 1:
        some = ", ".join(run.id for run in found[:4])
        raise InputError(
            f"'{name}' could be {len(found)} runs, such as {some}; type more of the id"
        )
    return found[0]


def _open(store: Store, name: str) -> StoredRun:
    folder = f"{store.home}/{name}"
    try:
        manifest = read_manifest(folder)
    except InputError:  # using the run will say why
        manifest = None
    if manifest is None:
        return StoredRun(store, name)
    *_, step_id = manifest["steps"].values()
    first = f"{folder}/{next(iter(manifest['steps']))}"
    if not os.path.islink(first) and os.path.isdir(first) and step_id not in store:
        store = CopiedSteps(Path(folder), manifest["steps"])
    run = _stored_class(manifest.get("recipe", FIRST_RECIPE))(store, name)
    vars(run)["manifest"] = manifest  # so that a listing reads it once
    return run


def read_manifest(folder: str) -> Manifest | None:
    """Return a run's manifest, if it is whole."""
    found = read_if_whole(f"{folder}/{MANIFEST_FILE}") or {}
    check_format(found, f"the run {folder}")
    is_whole = (
        all(isinstance(found.get(key), kind) for key, kind in MANIFEST_KEYS.items())
        and all(isinstance(word, str) for word in (*found["overrides"], *found["import_roots"]))
        and isinstance(found.get("outside", {}), dict)
        and isinstance(recipe := found.get("recipe", FIRST_RECIPE), str)
        and bool(found["steps"])
        and found["steps"].keys() >= set(_stored_class(recipe).required_steps)
        and all(STEPS.fullmatch(f"{name}={step}") for name, step in found["steps"].items())
    )
    return cast(Manifest, found) if is_whole else None


def settings_in(step_folder: Path) -> Json:
    return record["settings"] if (record := read_record(step_folder)) else {}
