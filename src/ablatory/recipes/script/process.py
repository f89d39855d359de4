"""Runs a program so that neither it nor its children outlive the worker."""

import json
import os
import re
import selectors
import signal
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import IO, cast

from ablatory.errors import Interrupted, RunError
from ablatory.files import Json

POLL_SECONDS = 0.1
SECONDS_TO_SAVE = 20
GUARD = "trap '' TERM INT; read _; kill -TERM 0; sleep 3; kill -KILL 0"
"""Leads the program's process group, and ends it when its input closes, even after `kill -9`."""


class _Output:
    """Passes a stream on to the log, and remembers its last line and its last line of JSON."""

    def __init__(self, source: IO[bytes] | None, target: int) -> None:
        self.source, self.target = cast(IO[bytes], source).fileno(), target
        self.last_line = b""
        self.last_json: Json | None = None
        self._unended = bytearray()
        os.set_blocking(self.source, False)

    def read(self) -> bool:
        """Take what has come, and say whether there was any."""
        try:
            block = os.read(self.source, 2**16)
        except BlockingIOError:
            return False
        os.write(self.target, block)
        first, *others = re.split(rb"[\r\n]", block or b"\n")
        self._unended += first
        for line in others:
            self._note(bytes(self._unended).strip())
            self._unended = bytearray(line)
        return bool(block)

    def finish(self) -> None:
        while self.read():
            pass
        self._note(bytes(self._unended).strip())

    def _note(self, line: bytes) -> None:
        self.last_line = line or self.last_line
        if line.startswith(b"{"):
            with suppress(ValueError):
                self.last_json = json.loads(line)


def run_program(
    command: Sequence[str], variables: Mapping[str, str], poll: Callable[[], None]
) -> Json | None:
    """Run it to its end, calling `poll` meanwhile. Return the last line of JSON that it prints."""
    with _started(command, variables) as program:
        streams = _Output(program.stdout, 1), _Output(program.stderr, 2)
        try:
            _follow(program, streams, poll)
        except KeyboardInterrupt:
            with suppress(ProcessLookupError):
                os.killpg(os.getpgid(program.pid), signal.SIGTERM)
            signal.alarm(SECONDS_TO_SAVE)
            _follow(program, streams, poll)
            raise
    if program.returncode:
        said = (streams[1].last_line or streams[0].last_line).decode(errors="replace")[-300:]
        raise RunError(_ending(program.returncode) + (f": {said}" if said else ""))
    return streams[0].last_json


def _follow(
    program: "subprocess.Popen[bytes]", streams: Sequence[_Output], poll: Callable[[], None]
) -> None:
    with selectors.DefaultSelector() as selector:
        for each in streams:
            selector.register(each.source, selectors.EVENT_READ, each)
        while program.poll() is None:
            if not selector.get_map():
                with suppress(subprocess.TimeoutExpired):
                    program.wait(POLL_SECONDS)
            for key, _ in selector.select(POLL_SECONDS if selector.get_map() else 0):
                if not key.data.read():
                    selector.unregister(key.fd)
            poll()
    for each in streams:
        each.finish()
    poll()


@contextmanager
def _started(
    command: Sequence[str], variables: Mapping[str, str]
) -> Iterator["subprocess.Popen[bytes]"]:
    def interrupt(*_: object) -> None:
        raise Interrupted(signal.SIGTERM)

    pipe, stops = subprocess.PIPE, (signal.SIGTERM, signal.SIGALRM)
    before = [signal.signal(stop, interrupt) for stop in stops]
    guard = subprocess.Popen(["/bin/sh", "-c", GUARD], stdin=pipe, process_group=0)
    program = None
    try:
        try:
            program = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=pipe,
                stderr=pipe,
                env=variables,
                process_group=guard.pid,
            )
        except (OSError, ValueError) as error:
            raise RunError(f"{command[0]} cannot be started: {error}") from None
        yield program
    finally:
        signal.alarm(0)
        os.killpg(guard.pid, signal.SIGKILL)
        for each in filter(None, (guard, program)):
            each.kill()
            each.__exit__(None, None, None)
        for stop, handler in zip(stops, before, strict=True):
            signal.signal(stop, handler)


def _ending(status: int) -> str:
    if status == -signal.SIGKILL:
        return "the program was killed, perhaps for lack of memory"
    if status < 0:
        return f"the program was ended by {signal.Signals(-status).name}"
    return f"the program exited with status {status}"
