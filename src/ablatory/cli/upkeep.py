"""`runs prune` and `runs trust` at the terminal."""

import sys
from typing import TextIO

from rich.filesize import decimal

from ablatory.errors import InputError
from ablatory.files import Json


def ask_before_pruning(preview: Json) -> bool:
    _list_waste(preview, sys.stderr)
    if not sys.stdin or not sys.stdin.isatty():
        raise InputError(f"there is no terminal to ask at; add --yes to remove {_total(preview)}")
    print(f"Remove {_total(preview)}? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def pruned(result: Json, listed: bool) -> None:
    """What was `listed` before the question is not listed again."""
    if not listed:
        _list_waste(result, sys.stdout)
    if result["in_use"]:
        print(f"Spared {_counted(len(result['in_use']), 'run')} that a command or job is using.")
    print(f"{'Would remove' if result['dry_run'] else 'Removed'} {_total(result)}.")


def trusted(result: Json) -> None:
    if not result["trusted"]:
        print(f"Run {result['id']} uses packaged components only, and needs no trust.")
        return
    print(f"Run {result['id']} {'asks to' if result['dry_run'] else 'may now'} run:")
    print(*(f"  {name!r}" for name in result["trusted"]), sep="\n")
    print("from what is installed, from your folders, or else from:")
    print(*(f"  {root!r}" for root in result["import_roots"]), sep="\n")


def _list_waste(result: Json, stream: TextIO) -> None:
    width = max(map(len, result["removed"]), default=0)
    for item in result["items"]:
        size = decimal(item["bytes"])
        print(f"{size:>9}  {item['path']:{width}}  {item['reason']}", file=stream)


def _total(result: Json) -> str:
    weights = sum(path.endswith(".pt") for path in result["removed"])
    counts = {"folder": len(result["removed"]) - weights, "weights file": weights}
    parts = [_counted(count, noun) for noun, count in counts.items() if count]
    return f"{' and '.join(parts)}, {decimal(result['bytes'])}" if parts else "nothing"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
