"""Runs the program in a folder of its own, and reads what it reports."""

import json
import os
import re
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

from ablatory.config.environment import leaves
from ablatory.config.fingerprint import fingerprint
from ablatory.config.tree import flatten
from ablatory.engine.curve_log import CurveLog, point_of
from ablatory.engine.launch.pool import callers_environment
from ablatory.engine.own_code import held_file
from ablatory.engine.own_inputs import OwnInputs
from ablatory.engine.result import Result
from ablatory.engine.step import Context
from ablatory.engine.working_folder import WorkingFolder, own_working_folder
from ablatory.errors import RunError
from ablatory.files import Json, digest
from ablatory.progress import PROGRESS_FILE
from ablatory.recipes.own.base import OwnStep
from ablatory.recipes.script.command import arguments
from ablatory.recipes.script.process import run_program
from ablatory.recipes.script.sources import WORD

STEP_NAMES = ("step", "epoch")


class Script(OwnStep):
    name = "script"
    sources = ("recipes/script/step.py", "recipes/script/command.py")

    def call(self, context: Context) -> Result:
        script, code = context.settings["script"], context.settings["own_imports"]
        values = flatten(context.config.variant()) | {"seed": context.seed}
        passed = script.get("typed") or values
        passed = {key: x for key, x in passed.items() if key not in script.get("omits", ())}
        command = arguments(script["command"], values, passed, script)
        result, progress = context.work.folder / "result.json", _empty_progress(context)
        result.unlink(missing_ok=True)
        variables = callers_environment() | {
            "ABLATORY_RESULT": str(result),
            PROGRESS_FILE: str(progress),
            "ABLATORY_SEED": str(context.seed),
            "ABLATORY_DEVICE": context.device,
            "ABLATORY_OUTPUT": str(context.output),
            "ABLATORY_CHECKPOINTS": str(context.checkpoints),
            "OPENBLAS_NUM_THREADS": os.environ["OMP_NUM_THREADS"],
        }
        _check_unchanged(context)
        with own_working_folder(context.work) as folder, progress.open("rb") as reported:
            _lay_out_code(folder, code, context)
            texts = [
                *command,
                *(Path(x).read_text(errors="replace") for x in code if os.path.isfile(x)),
            ]
            folder.protect({Path(word).name for word in WORD.findall(" ".join(texts))})
            printed = run_program(
                command, variables | {"PWD": os.getcwd()}, lambda: _log(reported, context.log)
            )
            folder.refuse_overwritten()
        return Result.of(_reported(result, printed))


def named_files(script: Json, code: Container[str], inputs: OwnInputs) -> dict[str, str]:
    """Return a digest of each file or folder that the command or its values name."""
    found: dict[str, str] = {}
    for name, key, text in _texts(script):
        is_code = os.path.relpath(text or ".") in code
        if not is_code and (contents := inputs.contents(None, key, text)):
            found[name] = digest([found[name], contents]) if name in found else contents
    return found


def _texts(script: Json) -> Iterator[tuple[str, str, str]]:
    """Yield each text that may be a path, after its name and the key that it stands under."""
    program, *_ = words = script["command"]
    if "/" in program and not re.fullmatch(r"python[\d.]*", Path(program).name):
        yield program, "program", program
    for before, word in pairwise(words):
        flag, _, text = word.rpartition("=")
        key = (flag or before).lstrip("-").replace("-", "_")
        if before != "-m":
            yield text, "out" if key == "o" else key, text
    for place, value in leaves(script["values"] | {"depends": script.get("depends", [])}):
        if isinstance(value, str):
            yield str(place[0]), re.sub(r".*\.", "", str(place[0])).replace("-", "_"), value


def _check_unchanged(context: Context) -> None:
    script, code = context.settings["script"], context.settings["own_imports"]
    now = named_files(script, code, OwnInputs([], context.work.folder.parents[1]))
    changed = [x for x, then in context.settings["own_files"].items() if now.get(x) != then]
    for name in [*changed, *(x for x in script["live"] if _has_changed(x, code[x]))]:
        raise _changed(name)


def _lay_out_code(folder: WorkingFolder, code: dict[str, str], context: Context) -> None:
    """Put the code as it was planned in the place of the links to the project's."""
    for name, planned in code.items():
        is_copied = context.own_code and folder.copy_in(held_file(context.own_code, planned), name)
        is_live = name in context.settings["script"]["live"]
        if not (is_copied or is_live) and _has_changed(name, planned):
            raise _changed(name)


def _has_changed(name: str, planned: str) -> bool:
    return not os.path.isfile(name) or fingerprint([Path(name).absolute()]) != planned


def _changed(name: str) -> RunError:
    return RunError(f"{name} was changed while the run was waiting; ask for it again")


def _empty_progress(context: Context) -> Path:
    """Return the file for the program's points. A killed worker may have left some unread there."""
    context.work.logged.mkdir(exist_ok=True)
    curve = CurveLog(context.work.logged)
    with (file := context.work.logged / "program.jsonl").open("a+b") as left:
        left.seek(0)
        with suppress(RunError):
            _log(left, lambda step, **metrics: curve.add(point_of(step, metrics)))
        left.truncate(0)
    return file


def _log(reported: BinaryIO, log: Callable[..., None]) -> None:
    while (line := reported.readline()).endswith(b"\n"):
        if not line.strip():
            continue
        try:
            point = dict(json.loads(line))
            step = point.pop(next(name for name in STEP_NAMES if name in point))
            log(int(step), **{x: y for x, y in point.items() if isinstance(y, int | float)})
        except (ValueError, TypeError, StopIteration):
            raise RunError(
                f"${PROGRESS_FILE} has the line {line.decode(errors='replace').strip()[:80]}; "
                'write JSON such as {"step": 3, "valid_loss": 0.4}'
            ) from None
    reported.seek(-len(line), os.SEEK_CUR)  # the rest of that line is still to come


def _reported(file: Path, printed: Json | None) -> object:
    if file.exists():
        with suppress(ValueError):
            return json.loads(file.read_bytes())
        raise RunError("what the program wrote to $ABLATORY_RESULT is not JSON")
    if printed is None:
        raise RunError(
            "the program reported nothing; print the result as a line of JSON, such as "
            '{"test": {"accuracy": 0.9}}, '
            "or write it to the file $ABLATORY_RESULT"
        )
    return printed
