"""Turns the way a command ends into an exit status."""

import io
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import FrameType

from ablatory.cli.parser import parse
from ablatory.errors import InputError, Interrupted, RunError
from ablatory.machine.cpu import thread_settings
from ablatory.notices import say


def main(words: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a table has ± and Δ in any locale
    os.environ.update(thread_settings())
    try:
        with _interrupted_by_signals():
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


@contextmanager
def _interrupted_by_signals() -> Iterator[None]:
    """End the block with `Interrupted` at SIGINT or SIGTERM.

    A library that is stopped halfway may raise an error of its own while it cleans up, as
    OmegaConf does. That error says nothing about the command. And Python drops what a finalizer
    raises, so a signal that arrives in one is sent again.
    """
    received: list[int] = []
    resent: list[threading.Timer] = []
    usual_hook = sys.unraisablehook

    def resend(dropped: "sys.UnraisableHookArgs") -> None:
        if isinstance(dropped.exc_value, Interrupted):
            resent.append(threading.Timer(0.01, os.kill, [os.getpid(), received[-1]]))
            resent[-1].start()
        else:
            usual_hook(dropped)

    def interrupt(number: int, _: FrameType | None) -> None:
        received.append(number)
        raise Interrupted(number)

    handlers = {stop: signal.signal(stop, interrupt) for stop in (signal.SIGINT, signal.SIGTERM)}
    sys.unraisablehook = resend
    try:
        yield
    except Exception:
        if received:
            raise Interrupted(received[0]) from None
        raise
    finally:
        sys.unraisablehook = usual_hook
        for timer in resent:
            timer.cancel()
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
