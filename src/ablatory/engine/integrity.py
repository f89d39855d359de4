"""Whether a finished step still holds what it was published with."""

import os
from functools import lru_cache
from pathlib import Path

from ablatory.engine.store import RECORD_FILE, WEIGHTS_FILE, read_record
from ablatory.files import Json, digest, file_sha256

ALWAYS_READ = 2**20
"""Bytes. At a glance, a larger file passes if it has its size and is no newer than the record."""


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
    """A sweep asks about the same corpus for every trial."""
    status = file.stat()
    if status.st_size <= ALWAYS_READ:
        return file_sha256(file)
    return _remembered_sha256(file, status.st_ino, status.st_ctime_ns)


@lru_cache(maxsize=1024)
def _remembered_sha256(file: Path, _inode: int, _changed: int) -> str:
    return file_sha256(file)
