"""Files that appear whole or not at all, and digests that name them."""

import errno
import hashlib
import json
import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic_core import from_json

Json = dict[str, Any]
Paths = str | Path | Sequence[str | Path]


def user_path(text: str | Path) -> Path:
    """Return the path with `~` expanded, leaving an unknown `~name` as it is."""
    return Path(os.path.expanduser(text))


def listed(paths: Paths) -> list[str]:
    return [str(paths)] if isinstance(paths, str | Path) else list(map(str, paths))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        yield scratch
        os.replace(scratch, path)
    except OSError as error:
        if error.errno and error.filename in (None, str(scratch)):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            scratch.unlink()


def flush_to_disk(path: Path) -> None:
    """Write a file, or a folder's entries, to the disk, so that it outlasts a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # some network drives cannot do it for a folder
            raise
    finally:
        os.close(descriptor)


def lack_of_room(error: BaseException | None) -> str | None:
    """Return a message if a full disk or quota caused the error, which torch may have wrapped."""
    while error is not None:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return (
                f"no room to write {error.filename or 'to the store'} ({error.strerror}); free "
                "some, as `ablatory runs prune --weights` does, and the same command goes on"
            )
        error = error.__cause__ or error.__context__
    return None


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, value: Any, indent: int | None = 1) -> None:
    write_text(path, json.dumps(value, indent=indent, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: str | Path) -> Any:
    with open(path, "rb", buffering=0) as file:
        return from_json(file.readall())


def read_json_if_present(path: Path) -> Any:
    try:
        return read_json(path)
    except FileNotFoundError:
        return None


def digest(value: Any) -> str:
    """Sixteen hex digits that name a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
