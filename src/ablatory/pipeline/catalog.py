"""The store's runs. A run's folder names its steps, and links to them."""

import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ablatory.config.released import with_released_defaults
from ablatory.config.schema import RunConfig
from ablatory.errors import InputError
from ablatory.files import Json, flush_to_disk, read_json, user_path, write_json
from ablatory.notices import warn
from ablatory.pipeline import trust
from ablatory.pipeline.integrity import find_damage, has_weights
from ablatory.pipeline.record import Record
from ablatory.pipeline.steps.score import RESULT, SAMPLES_FILE
from ablatory.pipeline.store import (
    FORMAT,
    MARKER_FILE,
    CopiedSteps,
    Store,
    check_format,
    read_if_whole,
    read_record,
)

MANIFEST_FILE = "run.json"
MANIFEST_KEYS = {"overrides": list, "config": dict, "steps": dict, "import_roots": list}
STEPS = re.compile(r"([a-z_]+=[a-z_]+-[0-9a-f]{16} ?)+")
"""Names and ids become paths, which must not lead out of the store."""
UNMEASURED = {
    "data": ("train", "valid", "test"),
    "train": ("updates", "target_tokens", "seconds", "parameters", "loss"),
    "valid": ("bleu", "chrf", "loss"),
    "test": ("bleu", "chrf"),
    "outputs": ("repeated", "length_ratio", "empty"),
}


@dataclass(frozen=True)
class StoredRun:
    store: Store
    id: str

    @property
    def folder(self) -> Path:
        return self.store.home / self.id

    def register(self, manifest: Json, settings: Sequence[Json]) -> None:
        """Enter a run that the user has asked for, with its steps' settings, before it is made."""
        if self.store.is_read_only:
            return
        outside = map(Path, manifest["outside"].values())
        hazards = trust.hazards(manifest["config"], *settings, *map(_settings_in, outside))
        earlier = _read_manifest(str(self.folder))
        is_done = earlier and manifest["steps"]["score"] in self.store
        if not is_done or not self._allows(hazards + trust.hazards(earlier["config"]), earlier):
            write_json(self.folder / MANIFEST_FILE, manifest)
            flush_to_disk(self.folder / MANIFEST_FILE)
        for kind, step_id in manifest["steps"].items():
            with suppress(OSError):  # the links are a convenience, and may be there already
                (self.folder / kind).symlink_to(f"../steps/{step_id}")
        try:
            trust.allow(self.folder, hazards, manifest["import_roots"])
        except OSError as error:
            warn(f"run {self.id} will not load until you trust it, since {error}")

    @cached_property
    def manifest(self) -> Json:
        if not (manifest := _read_manifest(f"{self.store.home}/{self.id}")):
            raise InputError(
                f"{self.folder / MANIFEST_FILE} is damaged; asking for the run writes it again"
            )
        return manifest

    @cached_property
    def config(self) -> RunConfig:
        return RunConfig.from_written(self.manifest["config"])

    @property
    def steps(self) -> dict[str, str]:
        return dict(self.manifest["steps"])

    @property
    def outside_steps(self) -> list[str]:
        """The trainings of other runs that taught this one, or that it started from."""
        return [Path(folder).name for folder in self.manifest.get("outside", {}).values()]

    @property
    def overrides(self) -> list[str]:
        """The overrides that ask for this very run."""
        words, is_released = self.manifest["overrides"], "notes" not in self.manifest
        return with_released_defaults(words, self.manifest["config"]) if is_released else words

    @property
    def command(self) -> str:
        flags = [f"--config-dir={folder}" for folder in self.manifest.get("config_dirs", [])]
        return shlex.join(["ablatory", "train", *self.overrides, *flags])

    @property
    def failure(self) -> Json | None:
        return next(filter(None, map(self.store.failure, self.steps.values())), None)

    @property
    def status(self) -> str:
        if self.steps["score"] in self.store:
            return "done"
        if any(map(self.store.is_locked, self.steps.values())):
            return "running"
        status = (self.failure or {"status": "unfinished"})["status"]
        return "failed" if status in ("killed", "blocked", "restarting") else str(status)

    @property
    def has_weights(self) -> bool:
        return has_weights(self.store.place(self._final_training))

    @property
    def damage(self) -> str | None:
        """Found by reading every file of every step."""
        folders = map(self.store.folder, self.steps.values())
        return next(filter(None, (find_damage(at, thorough=True) for at in folders)), None)

    @property
    def hazards(self) -> list[str]:
        """What loading the run would execute, beyond this package."""
        models = filter(None, (self.store.folder(self._final_training), self._teachers_folder))
        return trust.hazards(self.manifest["config"], *map(_settings_in, models))

    def check_trusted(self) -> None:
        if not self._allows(self.hazards, self.manifest):
            raise InputError(
                f"loading run {self.id} would run {', '.join(map(ascii, self.hazards))}, from "
                f"outside ablatory; if you trust where it came from, allow that with "
                f"`ablatory runs trust {shlex.quote(str(self.folder))}`"
            )

    def trained(self) -> Path:
        """The folder of its weights, which are whole, and safe to load."""
        if self._final_training not in self.store and self.status != "done":
            raise InputError(f"run {self.id} has no trained weights (its status is {self.status})")
        return self._loadable(self.store.folder(self._final_training), "weights")

    def teacher(self) -> Path:
        """The folder of its teacher's weights."""
        if self._teachers_folder is None:
            raise InputError(
                f"run {self.id} has no teacher's weights; `train` with this search makes them"
            )
        return self._loadable(self._teachers_folder, "teacher's weights")

    def settings(self, step: str) -> Json:
        """What decided the output of one of its steps; empty if that is not made."""
        return _settings_in(self.store.folder(self.steps[step]))

    def record(self) -> Record:
        if fault := find_damage(folder := self.store.folder(self.steps["score"]), thorough=True):
            raise InputError(f"{fault}; `{self.command}` makes it again")
        return Record.load(folder / RESULT)

    def samples(self) -> list[list[str]]:
        """Source, reference and output, for the first validation sentences."""
        return list(read_json(self.store.folder(self.steps["score"]) / SAMPLES_FILE))

    def describe(self, status: str | None = None, damage: str | None = None) -> Json:
        """The run as `--json` prints it."""
        status, steps, place = status or self.status, self.steps, self.store.place
        result = f"{place(steps['score'])}/{RESULT}.json"
        measured = (status == "done" and read_if_whole(result)) or {}
        if status == "done" and not measured.keys() >= {"run", "metrics"}:
            damage, measured = damage or f"{result} is damaged or missing", {}
        failure = None if status in ("done", "running") else self.failure
        if damage:
            status = "damaged"
            failure = {"reason": f"{damage}; the command, with --weights, mends it", "log": None}
        run, metrics = measured.get("run", {}), measured.get("metrics", {})
        finished = [step.split("-")[0] for step in steps.values() if step in self.store]
        return {
            "format": FORMAT,
            "id": self.id,
            "dir": f"{self.store.home}/{self.id}",
            "status": status,
            "overrides": self.overrides,
            "command": self.command,
            "config": self.manifest["config"],
            "steps": {"ran": [], "reused": finished},
            **{part: dict.fromkeys(keys) | run.get(part, {}) for part, keys in UNMEASURED.items()},
            "signatures": {name: each["signature"] for name, each in metrics.items()},
            "context": run.get("context"),
            "has_weights": self.has_weights,
            "hypotheses": f"{place(steps['decode'])}/test.txt" if status == "done" else None,
            "error": failure and failure["reason"],
            "log": failure and failure["log"],
        }

    @property
    def _final_training(self) -> str:
        return self.steps.get("finetune") or self.steps["train"]

    @property
    def _teachers_folder(self) -> Path | None:
        if "teacher" in self.steps:
            return self.store.folder(self.steps["teacher"])
        if (then := self.manifest.get("outside", {}).get("teacher")) is None:
            return None
        beside = self.store.folder(Path(then).name)  # the store may have moved
        return (
            beside if Path(then).parent.name == "steps" and not Path(then).exists() else Path(then)
        )

    def _loadable(self, folder: Path, what: str) -> Path:
        self.check_trusted()
        fault = find_damage(folder, thorough=True)
        if not fault and has_weights(folder):
            return folder
        is_ours = folder.name in self.steps.values() or isinstance(self.store, CopiedSteps)
        remedy = f"`{self.command} --weights` trains them again"
        raise InputError(
            f"run {self.id} has no {what} to load: {fault or 'they have been removed'}; "
            + (remedy if is_ours else f"they were those of another run, in {folder}")
        )

    def _allows(self, hazards: Sequence[str], manifest: Json) -> bool:
        return all(trust.is_allowed(self.folder, x, manifest["import_roots"]) for x in hazards)


def all_runs(store: Store) -> list[StoredRun]:
    """Oldest first."""
    found = []
    for name in os.listdir(store.home) if store.home.is_dir() else []:
        with suppress(FileNotFoundError, NotADirectoryError):
            if name.startswith("r"):
                found.append((os.stat(f"{store.home}/{name}/{MANIFEST_FILE}").st_mtime_ns, name))
    return [_open(store, name) for _, name in sorted(found)]


def find_run(name: str | Path, store: Store) -> StoredRun:
    """By its id, a unique prefix of that, or its folder, which may be in another store."""
    folder = user_path(name).resolve()
    if (folder / MANIFEST_FILE).is_file():
        if not (folder / "train").exists() and not (folder.parent / MARKER_FILE).exists():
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
    if not os.path.islink(f"{folder}/train") and os.path.isdir(f"{folder}/train"):
        steps = _read_manifest(folder).get("steps")
        if steps and steps["score"] not in store:
            return StoredRun(CopiedSteps(Path(folder), steps), name)
    return StoredRun(store, name)


def _read_manifest(folder: str) -> Json:
    """Empty, unless it is whole."""
    found = read_if_whole(f"{folder}/{MANIFEST_FILE}") or {}
    check_format(found, f"the run {folder}")
    is_whole = (
        all(isinstance(found.get(key), kind) for key, kind in MANIFEST_KEYS.items())
        and all(isinstance(word, str) for word in (*found["overrides"], *found["import_roots"]))
        and isinstance(found.get("outside", {}), dict)
        and found["steps"].keys() >= {"prepare", "train", "decode", "score"}
        and all(STEPS.fullmatch(f"{name}={step}") for name, step in found["steps"].items())
    )
    return found if is_whole else {}


def _settings_in(step_folder: Path) -> Json:
    return dict((read_record(step_folder) or {}).get("settings", {}))
