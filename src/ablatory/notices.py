"""What the user is told beside the results."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# After the user's name, up to the last @ or in place of a port; or else among the parameters.
PASSWORD = re.compile(r"(://[^:/@\s]*:)(?:.*(?=@)|(?!\d+\b)[^/\s]+)|(password=)[^&\s]*")

_warnings: ContextVar[list[str]] = ContextVar("warnings")


def say(text: str) -> None:
    """Tell the user something. Standard output is kept for results."""
    print(without_passwords(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    """Say a warning once, and keep it for the report of the command that is running."""
    if (text := without_passwords(text)) not in (given := _warnings.get([])):
        given.append(text)
        say(f"warning: {text}")


def warnings_so_far() -> list[str]:
    return list(_warnings.get([]))


@contextmanager
def collecting_warnings() -> Iterator[None]:
    """Mark a command's beginning and end, for `warnings_so_far`."""
    token = _warnings.set([])
    try:
        yield
    finally:
        _warnings.reset(token)


def without_passwords(text: str) -> str:
    """Mask the passwords of URLs, which a message may quote from a mistyped word."""
    return PASSWORD.sub(r"\1\2***", text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"
