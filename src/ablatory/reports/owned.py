"""Writes into a report's folder without destroying what a user has put or edited there."""

import fcntl
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from ablatory.files import Json, file_sha256, read_json, replacing, write_json
from ablatory.notices import say

LEDGER_FILE = ".rendered.json"
UNLISTED = ("results.json", "examples.json", "runs/*.json")
"""The first release's ledger left these out, and the `.npz` beside each run's file."""
SECONDS_TO_COPY = 1


class OwnedFiles:
    """The files that ablatory wrote into a folder, known by their checksums."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def names(self) -> list[str]:
        return list(self._ledger()["files"])

    def is_stamped(self, stamp: str) -> bool:
        """Whether the files were last written under that stamp, and are all still there."""
        ledger = self._ledger()
        return ledger["stamp"] == stamp and all((self.folder / x).exists() for x in ledger["files"])

    def remove(self, names: Collection[str]) -> None:
        with self.staging(remove=names):
            pass

    @contextmanager
    def staging(
        self, remove: Collection[str] = (), stamp: str | None = None, keep_edits: bool = False
    ) -> Iterator[Path]:
        """Yield a scratch folder, whose files then go to the same places in this one.

        A user's file that stands in the way is renamed, and one among `remove` stays. With
        `keep_edits`, an edited file stays in place while ablatory has nothing new to write there.
        """
        with TemporaryDirectory(prefix="ablatory-") as name:
            yield (scratch := Path(name))
            files = [file for file in sorted(scratch.rglob("*")) if file.is_file()]
            new = {str(file.relative_to(scratch)): _checksum(file) for file in files}
            if self._is_current(new, remove, stamp):
                return
            with self._locked():
                ledger = self._ledger()
                # Should this be cut short, both versions are known as ablatory's.
                self._save(ledger | {"stamp": None, "writing": ledger.get("writing", {}) | new})
                for each, checksum in new.items():
                    if self._make_way(each, checksum, ledger, keep_edits):
                        with replacing(self.folder / each) as place:
                            shutil.copyfile(scratch / each, place)
                for each in set(remove) - new.keys():
                    self._remove(each, ledger)
                kept = {each: x for each, x in ledger["files"].items() if each not in remove}
                self._save(ledger | {"stamp": stamp or ledger["stamp"], "files": kept | new})

    def _is_current(self, new: dict[str, str], remove: Collection[str], stamp: str | None) -> bool:
        """Whether there is nothing to do, so that a read-only report can still be shown."""
        files = self._ledger()["files"]
        return (
            stamp is None
            and files.keys().isdisjoint(set(remove) - new.keys())
            and all(
                files.get(name) == x == _checksum(self.folder / name) for name, x in new.items()
            )
        )

    def _make_way(self, name: str, checksum: str, ledger: Json, keep_edits: bool) -> bool:
        """Move a user's file aside if need be, and say whether to write the new one."""
        file = self.folder / name
        if not file.is_file():
            return True
        if (found := _checksum(file)) == checksum:
            return False
        if not _is_ours(name, found, ledger):
            if keep_edits and ledger["files"].get(name) == checksum:
                return False
            aside = file.rename(_free_name(file))
            say(f"{file} held your own text or edits; that file is now {aside}")
        return True

    def _remove(self, name: str, ledger: Json) -> None:
        if (file := self.folder / name).is_file():
            if _is_ours(name, _checksum(file), ledger):
                file.unlink()
            elif name in ledger["files"]:
                say(f"{file} is no part of the report any more, and stays for your edits in it")

    def _ledger(self) -> Json:
        try:
            found: Json = read_json(self.folder / LEDGER_FILE)
            ledger = found | {"stamp": found["stamp"], "files": dict(found["files"])}
        except (OSError, ValueError, KeyError, TypeError):
            return {"stamp": None, "files": {}, "whole": True}
        if not ledger.get("whole"):
            ledger |= {"files": self._unlisted() | ledger["files"], "whole": True}
        return ledger

    def _unlisted(self) -> dict[str, str]:
        """Return the checksums of the `UNLISTED` files, but for those edited since the ledger."""
        files: list[Path] = []
        written = (self.folder / LEDGER_FILE).stat().st_mtime + SECONDS_TO_COPY
        for file in (file for pattern in UNLISTED for file in self.folder.glob(pattern)):
            with suppress(OSError, ValueError, KeyError, TypeError):
                is_edited = file.parent == self.folder and file.stat().st_mtime > written
                if read_json(file)["format"] == 1 and not is_edited:
                    files += filter(Path.exists, [file, file.with_suffix(".npz")])
        return {str(file.relative_to(self.folder)): _checksum(file) for file in files}

    def _save(self, ledger: Json) -> None:
        files = dict(sorted(ledger["files"].items()))
        writing = {name: x for name, x in ledger.get("writing", {}).items() if files.get(name) != x}
        whole = {"stamp": ledger["stamp"], "whole": True, "files": files}
        write_json(self.folder / LEDGER_FILE, whole | ({"writing": writing} if writing else {}))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Several commands may share a sweep, and so its report."""
        self.folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            with suppress(OSError):  # NFS locks no folders, which at worst sets a file aside
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


def _is_ours(name: str, checksum: str, ledger: Json) -> bool:
    return checksum in (ledger["files"].get(name), ledger.get("writing", {}).get(name))


def _checksum(file: Path) -> str:
    return file_sha256(file)[:16] if file.is_file() else ""


def _free_name(file: Path) -> Path:
    number = 1
    while os.path.lexists(aside := file.with_stem(f"{file.stem}.yours-{number}")):
        number += 1
    return aside
