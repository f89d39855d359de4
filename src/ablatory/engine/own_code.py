"""The user's components as they stood when they were first planned."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from ablatory.config.fingerprint import fingerprint, python_files
from ablatory.config.sources import (
    Source,
    find_source,
    imported_modules,
    is_installed,
    top_level,
    with_neighbours,
)
from ablatory.engine.store import Store
from ablatory.errors import InputError
from ablatory.files import digest, file_sha256

LARGEST_COPY = 2**20
"""Bytes. A larger file in a package is data, and is linked."""
MOST_PARSED = 150
"""Python files of an installed package."""
HELD = ".held"


class OwnCode:
    """Copies each package at first sight. Ids name that copy, and workers import it."""

    def __init__(self, roots: Sequence[str]) -> None:
        self.roots = roots
        self._sources: dict[str, Source] = {}
        self._packages: dict[Path, str] = {}
        self._homes: list[Path] = []
        self._held: dict[Path, str] = {}
        self._kept: dict[int, Path] = {}

    def module(self, target: str) -> Path:
        """Return the file that defines a component, in the copy if there is one."""
        return self._source(target).module

    def copies(self) -> Path | None:
        return Path(self._scratch.name) if self._homes else None

    def packages(self, targets: Iterable[str]) -> dict[str, str]:
        """A fingerprint of each package that the components stand in, with what it imports."""
        found = sorted({self._source(target).package for target in targets})
        for package in set(found) - self._packages.keys():
            self._packages[package] = _package_fingerprint(package)
        return {package.stem: self._packages[package] for package in found}

    def covered_imports(self, target: str) -> set[str]:
        """Name those of the modules that it imports which its package's fingerprint covers."""
        places = with_neighbours(find_source(target, self.roots).package)
        imported = imported_modules(target, self.roots, added_paths=True)
        return {name for name, file in imported.items() if any(map(file.is_relative_to, places))}

    def keep(self, store: Store) -> Path | None:
        """Copy the user's code into the store, and return the folder that workers import from."""
        if (count := len(self._homes) + len(self._held)) and count not in self._kept:
            self._kept[count] = self._publish(store.home / "code")
        return self._kept.get(count)

    def hold(self, file: Path) -> str:
        """Copy one file of a program, and return the fingerprint by which a worker finds it."""
        if file not in self._held:
            folder = Path(self._scratch.name, HELD)
            folder.mkdir(exist_ok=True)
            copy = Path(shutil.copy(file, folder / f"{len(self._held)}{file.suffix}"))
            self._held[file] = fingerprint([copy])
            copy.replace(held_file(folder.parent, self._held[file]))
        return self._held[file]

    @contextmanager
    def importable(self) -> Iterator[None]:
        """Let this process import the user's code within the block."""
        before = list(sys.path)
        sys.path.extend(self.roots)
        try:
            yield
        finally:
            sys.path[:] = before

    @cached_property
    def _scratch(self) -> "TemporaryDirectory[str]":
        return TemporaryDirectory(prefix="ablatory-")

    def _source(self, target: str) -> Source:
        if target not in self._sources:
            live = find_source(target, self.roots)
            self._sources[target] = live if is_installed(live.package) else self._copy(live, target)
        return self._sources[target]

    def _copy(self, live: Source, target: str) -> Source:
        scratch, home = Path(self._scratch.name), live.package.parent
        imported = [top_level(*each) for each in imported_modules(target, self.roots).items()]
        for place in (*with_neighbours(live.package), *imported):
            if not os.path.lexists(scratch / place.name):
                _copy_code(place, scratch / place.name)
                self._homes.append(place.parent)
        module = live.module
        if module.is_relative_to(home) and (scratch / module.relative_to(home).parts[0]).exists():
            module = scratch / module.relative_to(home)
        if not module.exists():
            raise InputError(f"{live.module} appeared while this command ran; run it again")
        return Source(module, scratch / live.package.name)

    def _publish(self, parent: Path) -> Path:
        scratch = Path(self._scratch.name)
        # A component may read files that stand beside it.
        beside = {
            entry.name: entry
            for home in self._homes
            for entry in home.iterdir()
            if not _is_importable(entry) and not os.path.lexists(scratch / entry.name)
        }
        # Never one that the store holds already, which may be damaged, or someone else's.
        folder = parent / f"code-{secrets.token_hex(8)}"
        shutil.copytree(scratch, folder, symlinks=True)
        for name, entry in beside.items():
            (folder / name).symlink_to(entry)
        return folder


def held_file(kept: Path, name: str) -> Path:
    return kept / HELD / name


def _package_fingerprint(package: Path) -> str:
    """Name a large library by its bytes, since parsing all of torch would take half a minute."""
    if is_installed(package) and len(files := python_files(package)) > MOST_PARSED:
        return digest(list(map(file_sha256, files)))
    return fingerprint(with_neighbours(package))


def _copy_code(place: Path, copy: Path) -> None:
    if place.is_dir() and python_files(place):
        copy.mkdir()
        for entry in place.iterdir():
            if not entry.name.startswith(".") and entry.name != "__pycache__":
                _copy_code(entry, copy / entry.name)
    elif place.is_file() and (place.suffix == ".py" or place.stat().st_size <= LARGEST_COPY):
        shutil.copy(place, copy)
    else:
        copy.symlink_to(place)


def _is_importable(entry: Path) -> bool:
    return entry.suffix in (".py", ".so") or entry.name == "__pycache__" or _is_package(entry)


def _is_package(entry: Path) -> bool:
    return os.path.exists(entry / "__init__.py")
