"""The coordinator's end of the fork server."""

import json
import os
import select
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict
from typing import IO, cast

from ablatory.engine.worker import Task
from ablatory.errors import RunError
from ablatory.machine.cpu import thread_settings

CALLERS_PATH = "ABLATORY_CALLERS_PYTHONPATH"


def server_environment() -> dict[str, str]:
    return {
        **({"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}),  # ranks meet here
        **thread_settings(),
        **os.environ,
        CALLERS_PATH: os.environ.get("PYTHONPATH", ""),
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),  # workers import what we would
        "PYTHONUNBUFFERED": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }


def callers_environment() -> dict[str, str]:
    """Return a worker's variables for another program, which may have another Python."""
    variables = dict(os.environ)
    if CALLERS_PATH in variables:
        del variables["PYTHONPATH"]
        variables |= {"PYTHONPATH": path} if (path := variables.pop(CALLERS_PATH)) else {}
    return variables


def start_server() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "ablatory.engine.launch.fork_server"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        env=server_environment(),
        start_new_session=True,  # Ctrl-C reaches the coordinator alone, which then closes this
    )


class Pool:
    def __init__(self) -> None:
        self._server = start_server()
        self._requests = cast(IO[bytes], self._server.stdin)
        self._answers = cast(IO[bytes], self._server.stdout)

    def start(self, task: Task) -> None:
        self._send("start", asdict(task))

    def stop(self, step_id: str) -> None:
        self._send("stop", step_id)

    def preload(self, modules: list[str]) -> None:
        self._send("preload", modules)

    def wait(self, seconds: float) -> tuple[str, int] | None:
        """Return the id and exit status of a task that has ended, if one does in that time."""
        if not select.select([self._answers], [], [], seconds)[0]:
            return None
        if not (line := self._answers.readline()):
            raise RunError("the process that starts workers has died; run the command again")
        step_id, status = json.loads(line)
        return step_id, status

    def close(self) -> None:
        """Stop the workers, and wait while they save where they are."""
        self._requests.close()
        self._server.wait()
        self._answers.close()

    def _send(self, action: str, *details: object) -> None:
        with suppress(BrokenPipeError):  # `wait` reports a dead server
            self._requests.write(json.dumps([action, details]).encode() + b"\n")
