"""`ablatory runs`, and how each of its actions is shown."""

import gc
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from typing import TextIO

from rich.filesize import decimal

import ablatory
from ablatory.analysis.cells import NOTHING, brief
from ablatory.cli.console import print_line, print_result, print_table
from ablatory.cli.train import show_run
from ablatory.errors import InputError
from ablatory.files import Json
from ablatory.notices import counted


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "words",
        nargs="*",
        metavar="WORD",
        help="nothing, show RUN, diff RUN RUN, logs RUN, cancel RUN|all, trust RUN, or prune",
    )
    parser.add_argument(
        "--dry-run", action="store_true", help="list what prune, cancel or trust would act on"
    )
    parser.add_argument("--weights", action="store_true", help="prune finished runs' weights too")
    parser.add_argument(
        "--unfinished", action="store_true", help="prune work that could be resumed too"
    )
    parser.add_argument("-y", "--yes", action="store_true", help="prune without asking")


def main(arguments: Namespace) -> int:
    action, *names = arguments.words or ["list"]
    flags = {key: getattr(arguments, key) for key in ("dry_run", "weights", "unfinished")}
    asks = not (arguments.yes or arguments.dry_run)
    flags |= {"confirm": ask_before_pruning} if asks else {}
    gc.disable()  # it would walk a large store's records again and again, to free nothing
    try:
        result = ablatory.runs(action, *names, **flags)
    finally:
        gc.enable()
    shows: dict[str, Callable[[Json], None]] = {
        "list": show_runs,
        "show": show_run,
        "diff": show_diff,
        "logs": show_logs,
        "cancel": show_cancelled,
        "prune": partial(pruned, listed=asks),
        "trust": trusted,
    }
    print_result(arguments, result, shows[action])
    return 0


def show_runs(listing: Json) -> None:
    if not listing["runs"]:
        print_line("The store has no runs yet.")
        return
    # Plain lines, which grep can read. Laying out a table would take a millisecond a run.
    lines = [["Run", "Status", "Metric", "Valid", "Test", "Overrides"]]
    for each in listing["runs"]:
        is_text = "hypotheses" in each
        metric = next(
            iter(each["config"]["metrics"] if is_text else each["test"] or each["valid"]), ""
        )
        scores = (brief(each[split].get(metric), is_text) for split in ("valid", "test"))
        lines.append([each["id"], each["status"], metric, *scores, " ".join(each["overrides"])])
    print("\n".join("{:17}  {:10}  {:11}  {:>6}  {:>6}  {}".format(*x).rstrip() for x in lines))


def show_diff(difference: Json) -> None:
    lines = [
        [f"{part}.{key}".removeprefix("config."), *map(_value, pair)]
        for part, pairs in difference.items()
        if part != "runs"
        for key, pair in pairs.items()
    ]
    print_table([["Key", *difference["runs"]], *lines])


def show_logs(found: Json) -> None:
    written = [log for log in found["logs"] if log["text"].strip()]
    for log in written:
        print_line(f"{log['step']}: {log['file']}", "bold")
        print_line(log["text"].rstrip())
    if not written:
        print_line(f"The steps of {found['id']} have printed nothing.")


def show_cancelled(result: Json) -> None:
    verb = "Would cancel" if result["dry_run"] else "Cancelled"
    print_line(f"{verb}: {', '.join(result['cancelled']) or 'nothing, as no step is under way'}.")


def _value(value: object) -> str:
    return NOTHING if value is None else f"{value:.5g}" if type(value) is float else str(value)


def ask_before_pruning(preview: Json) -> bool:
    _list_waste(preview, sys.stderr)
    if not sys.stdin or not sys.stdin.isatty():
        raise InputError(f"there is no terminal to ask at; add --yes to remove {_total(preview)}")
    print(f"Remove {_total(preview)}? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def pruned(result: Json, listed: bool) -> None:
    """Print what was pruned, with the list unless it was `listed` before the question."""
    if not listed:
        _list_waste(result, sys.stdout)
    if result["in_use"]:
        print(f"Spared {counted(len(result['in_use']), 'run')} that a command or job is using.")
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
    parts = [counted(count, noun) for noun, count in counts.items() if count]
    return f"{' and '.join(parts)}, {decimal(result['bytes'])}" if parts else "nothing"
