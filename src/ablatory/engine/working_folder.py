"""A working folder for one run, so that runs which all save `best.pt` each load their own."""

import os
import shutil
import stat
import sys
from collections.abc import Callable, Container, Iterator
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
LARGEST_COPY = 2**26
REPORT_MARK = ".rendered.json"
"""The folder of a report has that file. It grows with every run, and is linked whole."""
SAVED_WEIGHTS = set(".bin .ckpt .h5 .joblib .keras .npy .npz .pkl .pt .pth .safetensors".split())


class WorkingFolder:
    """Guards the project's files from another program, whose `open` cannot be watched."""

    def __init__(self, top: Path) -> None:
        self.top, self.started = top, top.stat().st_ctime_ns
        self._copies: dict[Path, int] = {}
        self._watched: list[Path] = []

    def copy_in(self, source: Path, name: str | Path) -> bool:
        """Put a copy in the place of a link, unless that lies in a folder that is linked whole."""
        place = Path(os.path.abspath(name))
        if not place.parent.resolve().is_relative_to(self.top):
            return False
        place.unlink(missing_ok=True)
        shutil.copy2(source, place)
        self._copies[place] = place.stat().st_mtime_ns
        return True

    def protect(self, names: Container[str]) -> None:
        """Copy the files of those names, and watch any other that the program may write over."""
        for entry in [x for x in _walk(self.top) if x.is_symlink()]:
            is_named = entry.name in names
            is_at_risk = is_named or os.path.splitext(entry.name)[1] in SAVED_WEIGHTS
            if is_at_risk and os.path.isfile(link := Path(entry)):
                if is_named and link.stat().st_size <= LARGEST_COPY and os.access(link, os.R_OK):
                    self.copy_in(link.resolve(), link)
                elif link.is_relative_to(Path.cwd()):
                    self._watched.append(link)

    def refuse_overwritten(self) -> None:
        for link in filter(Path.is_symlink, self._watched):
            if link.exists() and _has_changed(link, self.started):
                raise _shared(link, "$ABLATORY_OUTPUT")

    def remove_copies(self) -> None:
        for place, modified in self._copies.items():
            if place.is_file() and place.stat().st_mtime_ns == modified:
                place.unlink()


@contextmanager
def own_working_folder(work: Work) -> Iterator[WorkingFolder]:
    """Work among links to the project's files, and keep new files in the step's output."""
    project, top = Path.cwd(), work.folder.resolve() / "cwd"
    shutil.rmtree(top, ignore_errors=True)
    folder = None
    try:
        here, folder = _mirror(project, top), WorkingFolder(top)
        with chdir(here), _Guard(top).watching():
            yield folder
    finally:
        if folder:
            folder.remove_copies()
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
            # As text, since a Path takes longer to make than the link.
            twin = f"{here}/{entry.path.removeprefix(str(project))}"
            os.mkdir(twin) if _is_rebuilt(entry) else os.symlink(entry.path, twin)
    for source, place in zip(levels, [here, *here.parents], strict=False):
        with suppress(PermissionError):  # a folder above may not be listed
            for name in set(os.listdir(source)) - set(os.listdir(place)):
                os.symlink(os.path.join(source, name), f"{place}/{name}")
    return here


def _small_trees(project: Path, top: Path) -> dict[str, list[os.DirEntry[str]]]:
    """Choose the folders to rebuild. Each goes whole, since `os.walk` skips a link inside one."""
    trees, room = {}, MOST_IN_ALL
    for folder in sorted(project.glob("[!.]*/")):
        if folder.is_symlink() or top.is_relative_to(folder):
            continue
        with suppress(PermissionError):
            entries = list(islice(_walk(folder, _is_rebuilt), MOST_IN_A_FOLDER + 1))
            if len(entries) <= min(room, MOST_IN_A_FOLDER):
                trees[folder.name], room = entries, room - len(entries)
    return trees


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return entry.is_dir(follow_symlinks=False)


def _is_rebuilt(entry: os.DirEntry[str]) -> bool:
    return _is_folder(entry) and not os.path.exists(os.path.join(entry, REPORT_MARK))


def _walk(
    folder: os.PathLike[str], enters: Callable[[os.DirEntry[str]], bool] = _is_folder
) -> Iterator[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            yield entry
            if enters(entry):
                yield from _walk(entry, enters)


def _remove_links(top: Path) -> list[Path]:
    """Leave only the files that the run wrote, and return their folders."""
    written = []
    for entry in reversed(list(_walk(top)) if top.exists() else []):
        if entry.is_file(follow_symlinks=False) and not entry.name.endswith(".pyc"):
            written.append(Path(entry.path).parent)
        elif not _is_folder(entry):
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
        is_own = f"{os.path.realpath(os.path.dirname(path))}{os.sep}".startswith(self.top)
        if is_own and flags & os.O_TRUNC:
            os.unlink(path)
        elif is_own and flags & (os.O_WRONLY | os.O_RDWR) and _is_small(path):
            shared = os.path.realpath(path)
            os.unlink(path)
            shutil.copy2(shared, path)
        elif not flags & (os.O_WRONLY | os.O_TRUNC) and _has_changed(path, self.started):
            self.refusal = _shared(path, "ablatory.context().output")
            raise self.refusal


def _is_small(path: str) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) <= LARGEST_COPY


def _has_changed(path: str | Path, since: int) -> bool:
    found = os.stat(path)
    changed = min(found.st_mtime_ns, found.st_ctime_ns)  # an unpacked file may be dated ahead
    return stat.S_ISREG(found.st_mode) and changed > since


def _shared(path: str | Path, own_folder: str) -> RunError:
    return RunError(
        f"all runs share {os.path.realpath(path)}, and it was written while this one ran; "
        f"move it away, or save under {own_folder}"
    )


@cache
def _listen() -> None:
    """Watch Python's `open`. Compiled code, as in `torch.save`, writes through a link unseen."""

    def hook(event: str, details: tuple[Any, ...]) -> None:
        if event == "open" and _Guard.active and not isinstance(details[0], int):
            with suppress(OSError):  # the call itself will say so
                _Guard.active.opening(os.fsdecode(details[0]), details[2])

    sys.addaudithook(hook)
