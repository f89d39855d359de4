"""The ways in which a request ends early."""

import difflib
from collections.abc import Iterable
from importlib.util import find_spec


class InputError(Exception):
    """The request or one of its files is wrong; the message says how."""


class RunError(Exception):
    """A step cannot go on, for a reason that needs no traceback."""


class SetupError(RunError):
    """A step is sound, but cannot run until something about the machine is put right."""


class Restart(RunError):
    """A step has changed how it will work, and all its ranks are to be started again."""


class Interrupted(KeyboardInterrupt):
    """A signal asked the process to stop."""

    def __init__(self, signal_number: int) -> None:
        super().__init__()
        self.exit_status = 128 + signal_number


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """An error for a misspelt name, with the nearest valid one or else all of them."""
    choices = sorted(set(known) - {name})
    nearest = [choice for choice in choices if choice in (f"{name}s", name.replace("++", "pp"))]
    nearest = nearest or [choice for choice in choices if choice.endswith(f".{name}")][:1]
    last = "." + name.rpartition(".")[2]
    nearest = nearest or [choice for choice in choices if "." in name and choice.endswith(last)][:1]
    nearest = nearest or difflib.get_close_matches(name, choices, n=1, cutoff=0.5)
    if nearest:
        return InputError(f"unknown {kind} '{name}'; did you mean '{nearest[0]}'?")
    return InputError(f"unknown {kind} '{name}'; choose from: {', '.join(choices) or '(none)'}")


def require(package: str, use: str, extra: str) -> None:
    """Refuse a use of an optional package that is not installed, and name its extra."""
    if find_spec(package) is None:
        raise InputError(f'{use} needs {package}: pip install "ablatory[{extra}]"')
