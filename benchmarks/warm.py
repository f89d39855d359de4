"""Commands as real processes that start in a moment, for those who start hundreds.

A command's fork server takes seconds to import torch. Here the command and its server are forked
from a process that has done so already. From then on they are as ever: three generations of
processes, which take real signals.
"""

import multiprocessing
import os
import signal
import sys
from collections.abc import Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

from ablatory.cli.main import main
from ablatory.engine.launch import pool
from ablatory.engine.launch.fork_server import Server
from ablatory.engine.worker import preload
from ablatory.recipes.seq2seq.steps.job import WITH_TORCH

TEMPLATE = multiprocessing.get_context("forkserver")
TEMPLATE.set_forkserver_preload(
    [*WITH_TORCH, "ablatory.commands.study", "ablatory.recipes.seq2seq.recipe"]
)


class Command:
    """Has the parts of `Popen` that are needed. Errors go to `terminal`, if one is named."""

    def __init__(self, words: Sequence[str], terminal: str | None = None) -> None:
        self._scratch = TemporaryDirectory()
        self._streams = [Path(self._scratch.name, name) for name in ("output", "errors")]
        streams = [str(self._streams[0]), terminal or str(self._streams[1])]
        news, theirs = TEMPLATE.Pipe(duplex=False)
        self._process = TEMPLATE.Process(
            target=_run, args=(list(words), dict(os.environ), streams, theirs)
        )
        self._process.start()
        theirs.close()
        self.pid = cast(int, self._process.pid)
        self.server: int = news.recv()

    @property
    def returncode(self) -> int | None:
        return self._process.exitcode

    def wait(self, timeout: float | None = None) -> int | None:
        self._process.join(timeout)
        return self.returncode

    def communicate(self, timeout: float) -> tuple[str, str]:
        if self.wait(timeout) is None:
            raise TimeoutError(f"the command is still running after {timeout} s")
        output, errors = (at.read_text() if at.exists() else "" for at in self._streams)
        return output, errors

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self.wait()
        self._scratch.cleanup()


class _ForkedServer:
    """Forked before the command has opened anything, so it inherits as little as a new process."""

    def __init__(self) -> None:
        (requests, to_server), (from_server, answers) = os.pipe(), os.pipe()
        self.pid = os.fork()
        if not self.pid:
            os.setsid()
            os.environ.update(pool.server_environment())
            os.dup2(requests, 0)
            os.dup2(answers, 1)
            for descriptor in (requests, to_server, from_server, answers):
                os.close(descriptor)
            Server().serve()
            os._exit(0)
        os.close(requests)
        os.close(answers)
        self.stdin, self.stdout = os.fdopen(to_server, "wb", 0), os.fdopen(from_server, "rb", 0)

    def wait(self) -> None:
        os.waitpid(self.pid, 0)


def _run(
    words: list[str], environment: dict[str, str], streams: list[str], news: Connection
) -> None:
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(streams, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOCTTY), descriptor)
    preload(WITH_TORCH)
    spare: list[Any] = [_ForkedServer()]
    start_server = pool.start_server
    pool.start_server = lambda: spare.pop() if spare else start_server()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # until the command takes it over
    news.send(spare[0].pid)
    sys.exit(main(words))


def is_alive(process_id: int) -> bool:
    return _status(process_id)[:1] not in ([], ["Z"])


def children(process_id: int) -> list[int]:
    everyone = map(int, filter(str.isdigit, os.listdir("/proc")))
    return [each for each in everyone if _status(each)[1:2] == [str(process_id)]]


def _status(process_id: int) -> list[str]:
    """Its state, its parent, and so on."""
    try:
        return Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []
