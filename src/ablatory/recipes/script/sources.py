"""The user's code that a command runs, found by reading it."""

import ast
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from pathlib import Path

from ablatory.config.sources import (
    imported_modules,
    is_installed,
    modules_imported_by,
    names_own_code,
    parse_module,
)

CODE = set(".py .sh .bash .r .jl .js .mjs .ts .lua .pl .rb .m .yaml .yml .toml .gin".split())
WORD = re.compile(r"[\w./+-]+")
LARGEST = 2**20
"""A file of more bytes than this counts as data, and not as code."""


@dataclass
class Sources:
    files: dict[Path, bool] = field(default_factory=dict)
    """Whether the program reaches each by an absolute path, and so not in the run's own folder."""
    scripts: list[Path] = field(default_factory=list)
    """The Python files that the command itself starts."""


class SourceFinder:
    """Follows Python's imports, the scripts that other scripts name, and Hydra's config files."""

    def __init__(self) -> None:
        self.cwd = Path.cwd()
        self.parsed, self._mentions = cache(parse_module), cache(self._read_mentions)
        self._imports, self._named = cache(self._find_imports), cache(self._find_named)
        self._configs, self._module = cache(self._find_configs), cache(self._find_module)

    def find(self, words: Sequence[str], values: Iterable[str]) -> Sources:
        """Return the code of a command, and of the texts among its values."""
        started = self._started(words)
        found = Sources(dict(started), [file for file in started if _is_python(file)])
        waiting, mentions = list(found.files), set(WORD.findall(" ".join([*words, *values])))
        configs: dict[Path, bool] = {}
        folders = (self.cwd, *(file.parent for file in found.scripts))
        for text in values:
            new = self._code_at(text, (self.cwd,)) | self._module(text.replace(":", "."), folders)
            waiting += [file for file in new if file not in found.files]
            found.files |= new
        for file in waiting:
            is_live = found.files[file]
            mentions |= self._mentions(file)
            configs |= dict.fromkeys(self._configs(file), is_live)
            # Of a config folder, only the files that are named can be chosen.
            names = {Path(text).name.removesuffix(".yaml") for text in mentions} if configs else ()
            chosen = {x: live for x, live in configs.items() if x.stem in names}
            for each, live in (self._named(file, folders) | chosen).items():
                if each not in found.files:
                    found.files[each] = live or is_live
                    waiting.append(each)
        found.files = {x: live for x, live in found.files.items() if not _is_launcher(x, words[0])}
        return found

    def _started(self, words: Sequence[str]) -> dict[Path, bool]:
        found: dict[Path, bool] = {}
        program = Path(os.path.abspath(shutil.which(words[0]) or words[0]))
        if _first_line(program).startswith(b"#!"):
            found[program] = "/" not in words[0] or os.path.isabs(words[0])
        for before, word in pairwise(words):
            if before == "-m":
                modules = self._module(f"{word}.__main__", (self.cwd,))
                last = word.rpartition(".")[2]
                found |= {x: live for x, live in modules.items() if x.stem in (last, "__main__")}
                found |= modules
            elif before == "-c":
                found |= self._code_in(WORD.findall(word), (self.cwd,))
            else:
                found |= self._code_at(word.rpartition("=")[2], (self.cwd,))
        return found

    def _find_named(self, file: Path, folders: tuple[Path, ...]) -> dict[Path, bool]:
        found = self._code_in(self._mentions(file), (self.cwd, file.parent))
        if _is_python(file):
            return found | self._imports(file, folders)
        text = file.read_text(errors="replace")
        for module in re.findall(r"""(?:_target_:|\s-m)\s+["']?([\w.]+)""", text):
            found |= self._module(f"{module}.__main__", folders)
        return found

    def _find_imports(self, file: Path, folders: tuple[Path, ...]) -> dict[Path, bool]:
        if (file.parent / "__init__.py").exists() and file.parent not in folders:
            return {}  # a package's module was reached by an import, with all that it imports
        modules = modules_imported_by(file, list(map(str, folders)))
        return self._placed(modules, (file.parent, *folders))

    def _find_module(self, dotted: str, folders: tuple[Path, ...]) -> dict[Path, bool]:
        roots = list(map(str, folders))
        if not names_own_code(dotted, roots):
            return {}
        return self._placed(imported_modules(dotted, roots, added_paths=True), folders)

    def _placed(self, modules: dict[str, Path], folders: Sequence[Path]) -> dict[Path, bool]:
        def is_beside(name: str, file: Path) -> bool:
            return any(
                file.is_relative_to(x / name.partition(".")[0]) or file.parent == x for x in folders
            )

        return {file: not is_beside(name, file) for name, file in modules.items()}

    def _code_in(self, texts: Iterable[str], folders: Sequence[Path]) -> dict[Path, bool]:
        return {
            x: live for text in sorted(texts) for x, live in self._code_at(text, folders).items()
        }

    def _code_at(self, text: str, folders: Sequence[Path]) -> dict[Path, bool]:
        if os.path.splitext(text)[1].lower() not in CODE:
            return {}
        # In `$(dirname $0)/lib.sh`, only the end is a word.
        places = (os.path.abspath(x / each) for each in (text, text.lstrip("/")) for x in folders)
        for place in filter(os.path.isfile, places):
            if os.path.getsize(place) <= LARGEST and not any(
                map(is_installed, Path(place).parents)
            ):
                return {Path(place): place == text}
        return {}

    def _read_mentions(self, file: Path) -> frozenset[str]:
        if not _is_python(file):
            lines = file.read_text(errors="replace").splitlines()
            code = (line for line in lines if not line.lstrip().startswith(("#", "//")))
            return frozenset(WORD.findall(" ".join(code)))
        return frozenset(x for x in _texts(self.parsed(file)) if WORD.fullmatch(x) and len(x) < 256)

    def _find_configs(self, file: Path) -> list[Path]:
        """Return the YAML files in the folder that a `hydra.main` names."""
        calls = ast.walk(self.parsed(file)) if _is_python(file) else ()
        given = [
            each
            for call in calls
            if isinstance(call, ast.Call)
            and ast.unparse(call.func).endswith(("main", "initialize"))
            for each in (
                *call.args[:1],
                *(x.value for x in call.keywords if x.arg == "config_path"),
            )
        ]
        folders = [file.parent / text for each in given for text in _texts(each) if text]
        if not (folders and uses_hydra(self.parsed(file))):
            return []
        return [Path(os.path.abspath(x)) for at in folders for x in sorted(at.rglob("*.yaml"))]


def uses_hydra(module: ast.Module) -> bool:
    """Say whether Hydra reads the module's arguments."""
    calls = (node for node in ast.walk(module) if isinstance(node, ast.Call))
    named = {ast.unparse(call.func) for call in calls}
    return bool(named & {"hydra.main", "hydra.initialize", "initialize"})


def _texts(node: ast.AST) -> Iterator[str]:
    constants = (each.value for each in ast.walk(node) if isinstance(each, ast.Constant))
    return (value for value in constants if isinstance(value, str))


@cache
def _first_line(file: Path) -> bytes:
    if not file.is_file():
        return b""
    with file.open("rb") as opened:
        return opened.readline(200)


def _is_python(file: Path) -> bool:
    return file.suffix == ".py" or (not file.suffix and b"python" in _first_line(file))


def _is_launcher(file: Path, program: str) -> bool:
    """A command on the PATH, such as `torchrun`, differs from one installation to the next."""
    return "/" not in program and str(file) == shutil.which(program) and not file.suffix
