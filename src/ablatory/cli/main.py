"""Turns the way a command ends into an exit status."""

import io
import os
import signal
import sys
from collections.abc import Sequence
from types import FrameType

from ablatory.cli.parser import parse
from ablatory.errors import InputError, Interrupted, RunError
from ablatory.machine.cpu import thread_settings
from ablatory.notices import say


def main(words: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a table has ± and Δ in any locale
    os.environ.update(thread_settings())
    stops = (signal.SIGINT, signal.SIGTERM)
    handlers = [signal.signal(stop, _interrupt) for stop in stops]
    try:
        arguments = parse(sys.argv[1:] if words is None else words)
        return int(arguments.main(arguments))
    except (InputError, RunError) as error:
        say(f"ablatory: {error}")
        return 2 if isinstance(error, InputError) else 1
    except Interrupted as interruption:
        say("ablatory: interrupted; the same command goes on where this one stopped")
        return interruption.exit_status
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        say(f"ablatory: {error}")
        return 1
    finally:
        for stop, handler in zip(stops, handlers, strict=True):
            signal.signal(stop, handler)


def _interrupt(number: int, _: FrameType | None) -> None:
    raise Interrupted(number)
