"""Where steps live. A finished step is a folder that appeared by one rename."""

import fcntl
import os
import shutil
import uuid
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TypedDict, cast

from filelock import FileLock

from ablatory.errors import InputError
from ablatory.files import (
    Json,
    digest,
    file_sha256,
    flush_to_disk,
    read_json,
    user_path,
    write_json,
)
from ablatory.measurement import Progress

FORMAT = 1
MARKER_FILE = "store.json"
RECORD_FILE = "step.json"
RECORD_KEYS = {"settings", "inputs", "digest", "files", "stamp", "context", "summary"}
PARTS = ("steps", "work", "locks")
WEIGHTS_FILE = "weights.pt"
"""The one file of a step that `runs prune --weights` may remove."""
ALWAYS_READ = 2**20
"""Bytes. At a glance, a larger file passes if it has its size and is no newer than the record."""


class Failure(TypedDict):
    reason: str
    status: str
    """`failed`, `killed`, `blocked`, `restarting`, `pruned` or `cancelled`."""
    bad_input: bool
    log: str


class Circumstances(TypedDict, total=False):
    """What is recorded of a step, but is outside its id."""

    code: dict[str, str]
    """A fingerprint of each package that made it."""
    libraries: dict[str, str]
    hardware: str
    devices: int
    threads: int
    precision: str
    splits: int
    inputs: dict[str, str]
    warning: str


class StepRecord(TypedDict):
    """What a finished step says of itself."""

    format: int
    id: str
    version: int
    settings: Json
    inputs: dict[str, str]
    """The digest that each input had, by its id."""
    digest: str
    files: dict[str, Json]
    stamp: str
    finished: str
    seconds: float
    peak_mb: int
    context: Circumstances
    summary: Json


class Work:
    """An unfinished step's folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.output = folder / "output"
        self.checkpoints = folder / "checkpoints"
        self.log = folder / "log.txt"
        self.context = folder / "context.json"
        self.progress = folder / "progress.json"
        self.failure = folder / "failure.json"
        self.logged = folder / "logged"
        self.ranks = folder / "ranks"
        self.splits = folder / "splits.json"

    @property
    def has_checkpoints(self) -> bool:
        return any(self.checkpoints.glob("[!.]*"))

    def tidy_output(self, to_come: Sequence[str]) -> None:
        """Let the output survive its move into the store, and the files that the engine adds."""
        here, output = self.folder.resolve(), self.output.resolve()
        for name in (RECORD_FILE, self.log.name, *to_come):
            if (output / name).exists():
                (output / name).rename(output / f"own-{name}")
        for link in [x for x in output.rglob("*") if x.is_symlink() and x.exists()]:
            if (target := link.resolve()).is_relative_to(here):
                link.unlink()
                if target.is_relative_to(output):
                    link.symlink_to(os.path.relpath(target, link.parent))
                elif target.is_dir():
                    shutil.copytree(target, link)
                else:
                    shutil.copy2(target, link)

    def record_failure(
        self, reason: str, status: str = "failed", bad_input: bool = False, log: Path | None = None
    ) -> Failure:
        failure: Failure = {
            "reason": reason,
            "status": status,
            "bad_input": bad_input,
            "log": str(log or self.log),
        }
        write_json(self.failure, failure)
        return failure


class Store:
    def __init__(self, home: str | Path | None = None) -> None:
        self.home = user_path(home or os.environ.get("ABLATORY_HOME") or "runs").resolve()
        if self.home.is_file():
            raise InputError(f"the store {self.home} is a file; set ABLATORY_HOME to a folder")
        check_format(read_if_whole(self.home / MARKER_FILE) or {}, f"the store {self.home}")

    @property
    def is_read_only(self) -> bool:
        folders = (self.home, *(self.home / part for part in PARTS))
        return any(os.path.exists(at) and not os.access(at, os.W_OK) for at in folders)

    def create(self) -> None:
        """Make the store's folders, unless it exists and is read-only."""
        if self.is_read_only and (self.home / MARKER_FILE).exists():
            return
        try:
            for part in PARTS:
                (self.home / part).mkdir(parents=True, exist_ok=True)
            if not read_if_whole(self.home / MARKER_FILE):
                write_json(self.home / MARKER_FILE, {"format": FORMAT})
        except OSError as error:
            raise InputError(
                f"cannot write to the store {self.home} ({error.strerror}); set ABLATORY_HOME"
            ) from None

    def __contains__(self, step_id: str) -> bool:
        return os.access(self.place(step_id), os.F_OK)

    def place(self, step_id: str) -> str:
        """Return `folder` as text, which is faster to make, since `runs` lists thousands."""
        return f"{self.home}/steps/{step_id}"

    def folder(self, step_id: str) -> Path:
        return Path(self.place(step_id))

    def work(self, step_id: str) -> Work:
        return Work(self.home / "work" / step_id)

    def record(self, step_id: str) -> StepRecord | None:
        return read_record(self.folder(step_id))

    def failure(self, step_id: str) -> Failure | None:
        found = read_if_whole(self.work(step_id).failure) or {}
        if not found.keys() >= Failure.__required_keys__:
            return None
        log = self.home.joinpath(*Path(found["log"]).parts[-3:])  # the store may have moved
        return cast(Failure, found | {"log": str(log)})

    def progress(self, step_id: str) -> Progress | None:
        return cast(Progress | None, read_if_whole(self.work(step_id).progress))

    def lock(self, name: str) -> FileLock:
        """Return the lock of that name, which the system releases when its holder dies."""
        return FileLock(self.home / "locks" / name)

    def is_locked(self, name: str) -> bool:
        """Say whether a process holds the lock, without writing or blocking others who ask."""
        try:
            with open(f"{self.home}/locks/{name}", "rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def publish(self, step_id: str, record: StepRecord) -> None:
        """Turn the work's output into the step. An older version stays until this moment."""
        work = self.work(step_id)
        write_json(work.output / RECORD_FILE, record)
        if work.log.exists():
            shutil.copy(work.log, work.output)
        for path in (*work.output.rglob("*"), work.output):
            flush_to_disk(path)
        if self.folder(step_id).exists():
            self.folder(step_id).rename(work.folder / f"replaced-{uuid.uuid4().hex}")
        work.output.rename(self.folder(step_id))
        flush_to_disk(self.folder(step_id).parent)  # before the checkpoints go
        shutil.rmtree(work.folder, ignore_errors=True)


class CopiedSteps(Store):
    """The steps of one run whose folder was copied with its links followed, as by `cp -rL`."""

    def __init__(self, run_folder: Path, steps: Mapping[str, str]) -> None:
        super().__init__(run_folder.parent)
        self._places = {step_id: f"{run_folder}/{name}" for name, step_id in steps.items()}

    def place(self, step_id: str) -> str:
        return self._places.get(step_id) or super().place(step_id)


def check_format(written: Json, name: str) -> None:
    if (found := written.get("format", FORMAT)) not in range(FORMAT + 1):
        raise InputError(
            f"{name} has format {found}, and this version of ablatory reads up to {FORMAT}; "
            "upgrade it"
        )


def read_record(folder: Path) -> StepRecord | None:
    record = read_if_whole(folder / RECORD_FILE)
    return cast(StepRecord, record) if record and record.keys() >= RECORD_KEYS else None


def read_if_whole(path: str | Path) -> Json | None:
    """Return a mapping from a JSON file, unless that is absent or torn."""
    try:
        found = read_json(path)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    return found if isinstance(found, dict) else None


def take_inventory(folder: Path) -> tuple[str, dict[str, Json]]:
    """Return the digest of a step's output, and the size and checksum of each file."""
    found = {str(at.relative_to(folder)): at for at in folder.rglob("*") if at.is_file()}
    sums = {name: file_sha256(file) for name, file in found.items()}
    files = {name: {"bytes": found[name].stat().st_size, "sha256": sums[name]} for name in sums}
    return digest(sums), files


def has_weights(folder: str | Path) -> bool:
    return os.access(f"{folder}/{WEIGHTS_FILE}", os.F_OK)


def find_damage(folder: Path, thorough: bool = False) -> str | None:
    """Say what is wrong with a step that exists. Weights that were removed are no damage."""
    if (record := read_record(folder)) is None:
        return f"{folder / RECORD_FILE} is damaged or missing" if folder.exists() else None
    published = 0 if thorough else (folder / RECORD_FILE).stat().st_mtime_ns
    for name, listed in record["files"].items():
        file = folder / name
        if not file.is_file():
            if name != WEIGHTS_FILE:
                return f"{file} is missing"
        elif (size := file.stat().st_size) != listed["bytes"]:
            return f"{file} is damaged: it has {size:,} bytes, and had {listed['bytes']:,}"
        elif _is_worth_reading(file, published) and _sha256(file) != listed["sha256"]:
            return f"{file} is damaged: it no longer has its checksum"
    return None


def _is_worth_reading(file: Path, published: int) -> bool:
    status = file.stat()
    return status.st_size <= ALWAYS_READ or status.st_mtime_ns > published


def _sha256(file: Path) -> str:
    """Return a file's checksum, cached if it is large, since a sweep asks for every trial."""
    status = file.stat()
    if status.st_size <= ALWAYS_READ:
        return file_sha256(file)
    return _remembered_sha256(file, status.st_ino, status.st_ctime_ns)


@lru_cache(maxsize=1024)
def _remembered_sha256(file: Path, _inode: int, _changed: int) -> str:
    return file_sha256(file)
