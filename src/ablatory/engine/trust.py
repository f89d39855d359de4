"""What a stored run may import, as a note in the user's own state folder.

Nothing in a store can vouch for a run, since whoever sends the run writes that too. A note is made
when the user asks for a run, or trusts one. It holds for that folder, and for no copy of it.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import platformdirs

from ablatory.config.components import commands_in, own_targets
from ablatory.files import digest


def hazards(*trees: Any) -> list[str]:
    """What building from these configs would run: others' classes, commands and `${resolvers:…}`.

    A stored run's launcher is never used, and its set-up lines may hold the shell's `${…}`.
    """
    loaded = [{key: x for key, x in tree.items() if key != "launcher"} for tree in trees]
    return sorted({*own_targets(loaded), *_interpolations(loaded), *commands_in(loaded)})


def allow(folder: Path, names: Iterable[str], roots: Sequence[str]) -> None:
    for name in names:
        for note in _notes(folder, name, roots):
            note.parent.mkdir(parents=True, exist_ok=True)
            note.write_text(f"{name}\n{folder}\n", encoding="utf-8", errors="replace")


def is_allowed(folder: Path, name: str, roots: Sequence[str]) -> bool:
    return any(note.exists() for note in _notes(folder, name, roots))


def _notes(folder: Path, name: str, roots: Sequence[str]) -> list[Path]:
    """Return a run's trust notes: one by its path, and one by its inode, which a move keeps."""
    home = platformdirs.user_state_path("ablatory") / "trusted"
    places = (str(folder), [folder.name, folder.stat().st_ino])
    return [home / digest([place, name, list(roots)]) for place in places]


def _interpolations(tree: Any) -> Iterator[str]:
    if isinstance(tree, dict | list):
        for branch in tree.values() if isinstance(tree, dict) else tree:
            yield from _interpolations(branch)
    elif isinstance(tree, str) and "${" in tree:
        yield tree
