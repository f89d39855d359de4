"""What a user's components rest on beside their settings: code, and the files that those name."""

import glob
import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from ablatory.config.components import commands_in, own_components
from ablatory.config.environment import Place, key_of, leaves
from ablatory.config.fingerprint import fingerprint
from ablatory.config.sources import find_source, imported_modules, names_own_code
from ablatory.files import Json, digest, file_sha256, user_path
from ablatory.scan_cache import remembered

KEYS = ("own_modules", "own_imports", "own_files")
WRITTEN_TO = re.compile(
    r"(?!.*(held|hold|leave|left)_out)("
    r"((.*_)?(cache|logs?|out|temp|tmp)|outputs?|save)_?(dir|folder|root|path|file|name|to)"
    r"|(.*_)?out|cache|log|temp|tmp|output|save)"
)
"""A path under such a key is one that the component writes to."""


class OwnInputs:
    """Fingerprints each module and file once, so that one command sees one version of it."""

    def __init__(
        self,
        roots: Sequence[str],
        store: Path,
        module_of: Callable[[str], Path] | None = None,
        copies: Callable[[], Path | None] = lambda: None,
    ) -> None:
        """`module_of` gives a target's file, and `copies` the folder that holds copied code."""
        self.roots, self.store, self._copies = roots, store, copies
        self._live = cache(lambda target: find_source(target, roots).module)
        self._module_of = module_of or self._live
        self._imports, self.contents = cache(self._find_imports), cache(self._read)
        self._named_code = cache(self._find_named_code)

    def of(self, settings: Json) -> dict[str, dict[str, str]]:
        """Return the fingerprints for the components in a step's settings, for its id."""
        modules, imports, files = (dict[str, str]() for _ in KEYS)
        for component in own_components(settings):
            target = str(component["_target_"])
            modules[target] = fingerprint([self._module_of(target)])
            imports |= self._imports(target)
            for place, text in _texts_in(component):
                if found := self.contents(target, key_of(place), text):
                    name = ".".join(map(str, [target, *place]))
                    files[name] = digest([files[name], found]) if name in files else found
                elif key_of(place) != "_target_":
                    imports |= self._named_code(text.replace(":", "."))
        for word in (word for command in commands_in(settings) for word in shlex.split(command)):
            for text in filter(None, [word, word.partition("=")[2]]):
                if found := self.contents(None, "command", text):
                    name = Path(text).name
                    files[name] = digest([files[name], found]) if name in files else found
        found_by_key = zip(KEYS, (modules, imports, files), strict=True)
        return {key: fingerprints for key, fingerprints in found_by_key if fingerprints}

    def changed(self, settings: Json) -> Iterator[str]:
        """Name what is no longer as it was when a step with these settings was planned."""
        for key, now in self.of(settings).items():
            then = settings.get(key, {})
            for name in (name for name in now.keys() & then.keys() if now[name] != then[name]):
                yield f"the file that {name} names" if key == "own_files" else name

    def _find_imports(self, target: str) -> dict[str, str]:
        own = self._module_of(target)  # which copies the code first
        found = imported_modules(target, self.roots, self._copies())
        found = imported_modules(target, self.roots, added_paths=True) | found
        return {name: fingerprint([file]) for name, file in found.items() if file != own}

    def _find_named_code(self, text: str) -> dict[str, str]:
        is_code = names_own_code(text, self.roots)
        found = imported_modules(text, self.roots, added_paths=True) if is_code else {}
        return {name: fingerprint([file]) for name, file in found.items()}

    def _read(self, target: str | None, key: str, text: str) -> str | None:
        """A path may be meant from the working folder, or from the component's own."""
        if key == "_target_" or "\0" in text or WRITTEN_TO.fullmatch(key):
            return None
        for folder in (Path.cwd(), *([self._live(target).parent] if target else [])):
            if files := self._files(path := folder / user_path(text), text):
                work = partial(_digest, files, path)
                return str(remembered(text, files, {}, work, Path(__file__)))
        return None

    def _files(self, path: Path, text: str) -> list[Path]:
        if os.path.isfile(path):
            return [path]
        if not os.path.isdir(path):
            is_pattern = re.search(r"[*?\[]", text) and re.search(r"\w/|\.\w+$", text)
            matches = glob.glob(str(path), recursive=True) if is_pattern else []
            return sorted(filter(Path.is_file, map(Path, matches)))
        changing = (Path.cwd(), self.store, Path.cwd() / "reports")
        if any(x.is_relative_to(path.resolve()) for x in changing):
            return []
        inside = glob.glob("**", root_dir=path, recursive=True)  # without hidden files
        files = (path / name for name in sorted(inside) if "__pycache__" not in name)
        return list(filter(Path.is_file, files))


def _texts_in(component: Json) -> Iterator[tuple[Place, str]]:
    """Yield each text among the settings, and each key that may be a path."""
    for place, value in leaves(component):
        if isinstance(value, str):
            yield place, value
        for depth, key in enumerate(place, 1):
            if isinstance(key, str) and re.search("[./]", key):
                yield place[:depth], key


def _digest(files: Sequence[Path], named: Path) -> str:
    """Digest files with their paths below the named place, since a folder may be a label."""
    top = named if os.path.isdir(named) else os.path.commonpath([x.parent for x in files])
    return digest([[str(file.relative_to(top)), file_sha256(file)] for file in files])
