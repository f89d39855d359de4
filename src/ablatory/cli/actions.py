"""Each command's call and output. A function returns the exit status."""

import gc
import json
import re
import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from pydantic_core import to_json

import ablatory
from ablatory.cli import terminal, upkeep
from ablatory.errors import InputError
from ablatory.files import Json


def train(arguments: Namespace) -> int:
    if arguments.multirun and arguments.weights:
        raise InputError("--weights is for one run at a time; leave out -m")
    if arguments.multirun:
        return study(arguments)
    if arguments.cfg:
        from ablatory.commands.running import run_config

        _print(arguments, run_config(*arguments.words, config_dir=arguments.config_dir), _yaml)
        return 0
    result = ablatory.train(*arguments.words, **_run_flags(arguments), weights=arguments.weights)
    _print(arguments, result, terminal.plan if arguments.dry_run else terminal.run)
    return int(result.get("status") == "failed")


def study(arguments: Namespace) -> int:
    if arguments.cfg:
        from ablatory.commands.running import row_configs

        _print(arguments, row_configs(*arguments.words, config_dir=arguments.config_dir), _yamls)
        return 0
    result = ablatory.study(*arguments.words, **_run_flags(arguments))
    _print(arguments, result, terminal.plan if arguments.dry_run else terminal.results)
    return int(any(row.get("failed") for row in result["rows"]))


def sweep(arguments: Namespace) -> int:
    """An impossible combination is no run, so it is no failed one."""
    if arguments.cfg:
        from ablatory.commands.sweeping import trial_config

        _print(arguments, trial_config(*arguments.words, config_dir=arguments.config_dir), _yaml)
        return 0
    result = ablatory.sweep(*arguments.words, **_run_flags(arguments))
    _print(arguments, result, terminal.plan if arguments.dry_run else terminal.sweep)
    if arguments.dry_run:
        return 0
    failed = any(trial["state"] == "fail" and trial["run"] for trial in result["trials"])
    unconfirmed = (result["confirmed"] or {}).get("failed")
    return int(bool(failed or unconfirmed or result["stopped"] or not result["best"]))


def compare(arguments: Namespace) -> int:
    options = {"config_dir": arguments.config_dir, "name": arguments.name}
    _print(arguments, ablatory.compare(*arguments.words, **options), terminal.results)
    return 0


def report(arguments: Namespace) -> int:
    options = {"systems": _systems(arguments.system), "config_dir": arguments.config_dir}
    result = ablatory.report(*arguments.words, read=arguments.read, **options)
    for each in [result] if arguments.json else result.get("reports", [result]):
        _print(arguments, each, terminal.sweep if "trials" in each else terminal.results)
    return 0


def generate(arguments: Namespace) -> int:
    from ablatory.commands.generating import LINES_AT_ONCE, sources_in, stream

    file = arguments.input or "-"
    lines = sources_in(file, arguments.run, arguments.read)
    at_once = 1 if file == "-" and sys.stdin.isatty() else LINES_AT_ONCE
    outputs = stream(arguments.run, arguments.words, lines, arguments.config_dir, at_once)
    if arguments.json:
        print(json.dumps({"format": 1, "outputs": list(outputs)}))
        return 0
    for output in outputs:
        sys.stdout.buffer.write(f"{output}\n".encode())
        sys.stdout.buffer.flush()
    return 0


def inspect(arguments: Namespace) -> int:
    from ablatory.cli.inspection import show

    keys = ("text", "line", "heads", "sentences", "name", "config_dir")
    options = {key: getattr(arguments, key) for key in keys}
    _print(arguments, ablatory.inspect(arguments.run, *arguments.words, **options), show)
    return 0


def score(arguments: Namespace) -> int:
    # --system and --metric take several words, so a setting may have landed among theirs.
    words = [*arguments.words, *arguments.system, *(arguments.metric or [])]
    is_setting = re.compile(r"report\.examples=|\+*metrics\.\w+\.[\w.]+=").match
    settings = [x for x in words if x in arguments.words or is_setting(x)]
    systems = _systems([word for word in arguments.system if word not in settings])
    options = {
        key: getattr(arguments, key)
        for key in ("lang", "tokenize", "name", "src", "read", "config_dir")
    }
    if metrics := [word for word in arguments.metric or [] if word not in settings]:
        options["metric"] = ",".join(metrics).split(",")
    overrides = [word for word in settings if not word.startswith("report.examples=")]
    for count in (word.partition("=")[2] for word in settings if word not in overrides):
        if not count.isdecimal():
            raise InputError(f"report.examples={count} is not valid: it should be 0 or more")
        options["examples"] = int(count)
    results = ablatory.score(arguments.ref, systems, *overrides, **options)
    _print(arguments, results, terminal.results)
    return 0


def data(arguments: Namespace) -> int:
    from ablatory.cli.corpus_view import show

    _print(arguments, ablatory.data(*arguments.words, config_dir=arguments.config_dir), show)
    return 0


def check(arguments: Namespace) -> int:
    result = ablatory.check(*arguments.words, config_dir=arguments.config_dir)
    _print(arguments, result, terminal.checks)
    return int(not result["passed"])


def doctor(arguments: Namespace) -> int:
    from ablatory.cli.doctor import show

    options = {"connect": arguments.connect, "config_dir": arguments.config_dir}
    _print(arguments, result := ablatory.doctor(*arguments.words, **options), show)
    return int(bool(result["problems"]))


def runs(arguments: Namespace) -> int:
    action, *names = arguments.words or ["list"]
    flags = {key: getattr(arguments, key) for key in ("dry_run", "weights", "unfinished")}
    asks = not (arguments.yes or arguments.dry_run)
    flags |= {"confirm": upkeep.ask_before_pruning} if asks else {}
    gc.disable()  # it would walk a large store's records again and again, to free nothing
    try:
        result = ablatory.runs(action, *names, **flags)
    finally:
        gc.enable()
    shows: dict[str, Callable[[Json], None]] = {
        "list": terminal.runs,
        "show": terminal.run,
        "diff": terminal.diff,
        "logs": terminal.logs,
        "cancel": terminal.cancelled,
        "prune": partial(upkeep.pruned, listed=asks),
        "trust": upkeep.trusted,
    }
    _print(arguments, result, shows[action])
    return 0


def _systems(words: list[str]) -> dict[str, list[str]]:
    systems: dict[str, list[str]] = {}
    for text in words:
        name, _, files = text.partition("=")
        if not name or not files:
            raise InputError(f"--system {text}: write NAME=FILE, or NAME=FILE,FILE for seeds")
        if name in systems:
            raise InputError(f"--system {name} is given twice; list its seeds as {name}=FILE,FILE")
        systems[name] = [files] if Path(files).is_file() else files.split(",")
    return systems


def _run_flags(arguments: Namespace) -> dict[str, Any]:
    return {key: getattr(arguments, key) for key in ("config_dir", "dry_run", "fresh")}


def _print(arguments: Namespace, result: Json, show: Callable[[Json], None]) -> None:
    if arguments.json:
        print(to_json(result, indent=1, ensure_ascii=True).decode())
    else:
        show(result)


def _yaml(config: Json) -> None:
    print(yaml.safe_dump(config, sort_keys=False, allow_unicode=True), end="")


def _yamls(configs: Json) -> None:
    for label, config in configs.items():
        print(f"--- # {' '.join(label.split())}")
        _yaml(config)
