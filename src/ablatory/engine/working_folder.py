"""A working folder for one run, so that runs which all save `best.pt` each load their own."""

import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from ablatory.engine.store import Work
from ablatory.errors import RunError

KEPT = "files"
LEVELS_ABOVE = 2
"""How far a path such as `../data` may climb."""
MOST_IN_A_FOLDER, MOST_IN_ALL = 500, 2000
"""Entries. A larger folder is taken for data, and is linked whole."""


@contextmanager
def own_working_folder(work: Work) -> Iterator[None]:
    """Work among links to the project's files, and keep new files in the step's output."""
    project, top = Path.cwd(), work.folder / "cwd"
    shutil.rmtree(top, ignore_errors=True)
    try:
        here = _mirror(project, top)
        with chdir(here), _Guard(top).watching():
            yield
    finally:
        written = _remove_links(top)
    if written:
        Path(os.path.commonpath([here, *written])).rename(work.output / KEPT)


def _mirror(project: Path, top: Path) -> Path:
    """Lay out the project and its surroundings under `top`, and return the project's place."""
    trees = _small_trees(project, top)
    levels = [project, *project.parents[:LEVELS_ABOVE]]
    here = top / project.relative_to(levels[-1])
    here.mkdir(parents=True)
    for name, entries in trees.items():
        (here / name).mkdir()
        for entry in entries:
            place = here / os.path.relpath(entry.path, project)
            place.mkdir() if entry.is_dir(follow_symlinks=False) else place.symlink_to(entry.path)
    for source, place in zip(levels, [here, *here.parents], strict=False):
        with suppress(PermissionError):  # a folder above may not be listed
            for name in set(os.listdir(source)) - set(os.listdir(place)):
                os.symlink(source / name, place / name)
    return here


def _small_trees(project: Path, top: Path) -> dict[str, list[os.DirEntry[str]]]:
    """Choose the folders to rebuild. Each goes whole, since `os.walk` skips a link inside one."""
    trees, room = {}, MOST_IN_ALL
    for folder in sorted(project.glob("[!.]*/")):
        if folder.is_symlink() or top.is_relative_to(folder):
            continue
        with suppress(PermissionError):
            entries = list(islice(_walk(folder), MOST_IN_A_FOLDER + 1))
            if len(entries) <= min(room, MOST_IN_A_FOLDER):
                trees[folder.name], room = entries, room - len(entries)
    return trees


def _walk(folder: Path) -> Iterator[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            yield entry
            if entry.is_dir(follow_symlinks=False):
                yield from _walk(Path(entry.path))


def _remove_links(top: Path) -> list[Path]:
    """Leave only the files that the run wrote, and return their folders."""
    written = []
    for entry in reversed(list(_walk(top)) if top.exists() else []):
        if entry.is_file(follow_symlinks=False):
            written.append(Path(entry.path).parent)
        elif not entry.is_dir(follow_symlinks=False):
            os.unlink(entry.path)
        elif not os.listdir(entry.path):
            os.rmdir(entry.path)
    return written


class _Guard:
    """Keeps a run from writing over a linked file, and from reading what another put there."""

    active: "_Guard | None" = None

    def __init__(self, top: Path) -> None:
        self.top, self.started = f"{top}{os.sep}", top.stat().st_ctime_ns
        self.refusal: RunError | None = None

    @contextmanager
    def watching(self) -> Iterator[None]:
        _listen()
        _Guard.active = self
        try:
            yield
        finally:
            _Guard.active = None
        if self.refusal:  # the user's code caught it
            raise self.refusal

    def opening(self, name: str, flags: int) -> None:
        path = os.path.abspath(name)
        if not path.startswith(self.top) or os.path.realpath(path).startswith(self.top):
            return
        if flags & os.O_TRUNC and os.path.realpath(os.path.dirname(path)).startswith(self.top):
            os.unlink(path)
        elif not flags & (os.O_WRONLY | os.O_TRUNC) and self._has_changed(path):
            self.refusal = RunError(
                f"all runs share {os.path.realpath(path)}, and it was written while this one ran; "
                "move it away, or save under ablatory.context().output"
            )
            raise self.refusal

    def _has_changed(self, path: str) -> bool:
        found = os.stat(path)
        changed = min(found.st_mtime_ns, found.st_ctime_ns)  # an unpacked file may be dated ahead
        return stat.S_ISREG(found.st_mode) and changed > self.started


@cache
def _listen() -> None:
    """Watch Python's `open`. Compiled code, as in `torch.save`, writes through a link unseen."""

    def hook(event: str, details: tuple[Any, ...]) -> None:
        if event == "open" and _Guard.active and not isinstance(details[0], int):
            with suppress(OSError):  # the call itself will say so
                _Guard.active.opening(os.fsdecode(details[0]), details[2])

    sys.addaudithook(hook)
