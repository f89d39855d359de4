"""What reading a large file has found, kept in the user's cache so that it is read only once."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs

from ablatory.config.fingerprint import fingerprint
from ablatory.files import Json, digest, read_json, write_json
from ablatory.notices import say

LARGE = 2**23  # bytes
SETTLED_SECONDS = 2
"""A file system's clock may be this coarse, so a younger file can change unnoticed."""

Stamp = list[tuple[str, int, int, int, int]]


def stamp(paths: Sequence[Path]) -> Stamp:
    """Return what any edit changes. The time of change, unlike mtime, cannot be set back."""
    found = []
    for path in paths:
        with suppress(OSError):
            x = path.stat()
            found.append((str(path.resolve()), x.st_size, x.st_ino, x.st_mtime_ns, x.st_ctime_ns))
    return found


def remembered(
    name: str, paths: Sequence[Path], question: Json, answer: Callable[[], Any], code: Path
) -> Any:
    """Return `answer()`: plain JSON that depends on the files, the question and `code` alone."""
    before = stamp(paths)
    if (size := sum(each[1] for each in before)) < LARGE:
        return answer()
    key = digest([[each[0] for each in before], question])
    memo = platformdirs.user_cache_path("ablatory") / "read" / f"{key}.json"
    state = digest([before, _code(code)])
    with suppress(OSError, ValueError, KeyError, TypeError):
        if (kept := read_json(memo))["seal"] == digest([state, kept["answer"]]):
            return kept["answer"]
    say(f"reading {name} ({size / 1e6:,.0f} MB), which is needed once while it stays the same")
    is_settled = time.time() - max(each[4] for each in before) / 1e9 > SETTLED_SECONDS
    found = answer()
    if is_settled and stamp(paths) == before:
        with suppress(OSError):  # without a cache it is only slower
            write_json(memo, {"seal": digest([state, found]), "answer": found}, indent=None)
    return found


@cache
def _code(place: Path) -> str:
    return fingerprint([place])
