"""The options that a program declares to argparse, read from its source."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ablatory.errors import unknown

SWITCHES = ("'store_true'", "'store_false'")


class Option(NamedTuple):
    flag: str
    is_switch: bool = False
    opposite: str | None = None
    is_bool: bool = False
    takes_list: bool = False
    is_none: bool = False
    """Whether it is None unless it is given."""


@dataclass(frozen=True)
class Options:
    by_key: dict[str, Option]
    is_complete: bool
    """Whether the program is sure to take no others."""

    @classmethod
    def of(cls, script: ast.Module, imported: Sequence[ast.Module]) -> "Options":
        """Read a script's own parser, or else the one in the modules that it imports."""
        calls = _calls([script, *imported])
        own = _calls([script])
        declared = [call for call in [*calls, *own] if _name(call) == "add_argument"]
        by_key = {key: option for call in declared for key, option in _declared(call)}
        is_plain = all(isinstance(x, ast.Constant) for call in declared for x in call.args)
        parsers = [call for call in calls if _name(call).endswith("ArgumentParser")]
        is_one = [_name(call) for call in parsers] == ["ArgumentParser"]
        is_there = _name_in(own, "parse_args", "parse_known_args") or not _reads_argv(script)
        is_closed = is_one and is_there and _is_closed([script, *imported], declared)
        return cls(by_key, bool(by_key) and is_plain and is_closed)

    def find(self, key: str) -> Option | None:
        if found := self.by_key.get(key.replace("-", "_")):
            return found
        if self.is_complete and key != "seed":
            raise unknown("option of the script", key, self.by_key)
        return None


def _declared(call: ast.Call) -> Iterator[tuple[str, Option]]:
    texts = (x.value for x in call.args if isinstance(x, ast.Constant))
    flags = [text for text in texts if isinstance(text, str) and text.startswith("--")]
    given = {each.arg: ast.unparse(each.value) for each in call.keywords}
    action = given.get("action", "")
    for flag in flags:
        is_pair = action.endswith("BooleanOptionalAction")
        option = Option(
            flag,
            # By the flag's name, `no_bias=true` gives `--no-bias`, whatever that stores.
            is_switch=is_pair or action in SWITCHES,
            opposite=f"--no-{flag[2:]}" if is_pair else None,
            is_bool=given.get("type") == "bool",
            takes_list=given.get("nargs", "'?'") != "'?'",
            is_none=given.get("default", "None") == "None",
        )
        yield (key := flag[2:].replace("-", "_")), option
        if (dest := given.get("dest", "").strip("'")) not in ("", key) and action not in SWITCHES:
            yield dest, option


def _is_closed(modules: Sequence[ast.Module], declared: Sequence[ast.Call]) -> bool:
    """Say whether nothing else may add an option, or read those that the parser leaves."""
    parsers = {ast.unparse(call.func).rpartition(".")[0] for call in declared}
    for node in (node for module in modules for node in ast.walk(module)):
        match node:
            case ast.Call(args=given, keywords=named):
                handed = {ast.unparse(x) for x in (*given, *(each.value for each in named))}
                if handed & parsers or any(each.arg == "parents" for each in named):
                    return False
            case ast.Assign([ast.Tuple([_, rest])], ast.Call() as call):
                if _name(call) == "parse_known_args" and ast.unparse(rest) != "_":
                    return False
    return _name_in(_calls(modules), "parse_args", "parse_known_args")


def _reads_argv(script: ast.Module) -> bool:
    """A script with its own way to read arguments may import a module that has a parser."""
    tops = {"click", "typer", "fire", "tyro", "absl", "hydra", "docopt", "jsonargparse", "argv"}
    names = (getattr(x, key, None) for x in ast.walk(script) for key in ("name", "module", "attr"))
    return any(str(name).partition(".")[0] in tops for name in names)


def _calls(modules: Iterable[ast.Module]) -> list[ast.Call]:
    return [node for module in modules for node in ast.walk(module) if isinstance(node, ast.Call)]


def _name_in(calls: Iterable[ast.Call], *names: str) -> bool:
    return any(_name(call) in names for call in calls)


def _name(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))
