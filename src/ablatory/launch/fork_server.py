"""A process that imports torch once, and forks a worker for each task.

It reads requests from standard input and answers on standard output, one JSON value a line. When
its input closes, because the coordinator is done or dead, it stops the workers and exits.
`multiprocessing`'s fork server would run the user's `__main__` again, and outlive a killed parent.
"""

import importlib
import json
import os
import select
import signal
import sys
import threading
import time
import traceback
from typing import NoReturn

from ablatory.pipeline.steps import KINDS
from ablatory.pipeline.worker import Task, perform

PRELOADED = ("ablatory.training.fit", "ablatory.pipeline.translator", "torch._dynamo", "sacrebleu")
SECONDS_TO_STOP = 30
POLL_SECONDS = 0.05


class Server:
    def __init__(self) -> None:
        self.requests = os.fdopen(os.dup(0), "rb", buffering=0)
        self.answers = os.fdopen(os.dup(1), "wb", buffering=0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)  # what a library prints must not pass for an answer
        self.workers: dict[int, str] = {}

    def serve(self) -> None:
        try:
            while True:
                if select.select([self.requests], [], [], POLL_SECONDS)[0]:
                    if not (line := self.requests.readline()):
                        return
                    self._handle(json.loads(line))
                for step_id, status in self._reap():
                    self.answers.write(json.dumps([step_id, status]).encode() + b"\n")
        except BrokenPipeError:
            return
        finally:
            self._stop_workers()

    def _handle(self, request: dict[str, object] | None) -> None:
        """A task, or None to import what later tasks will need."""
        task = Task(**request) if request else None  # type: ignore[arg-type]
        if task is None or KINDS[task.kind].USES_TORCH:
            for module in PRELOADED:
                importlib.import_module(module)
        if task is not None:
            server = os.getpid()
            if (worker := os.fork()) == 0:
                self._work(task, server)
            self.workers[worker] = task.id

    def _work(self, task: Task, server: int) -> NoReturn:
        status = 1
        try:
            self.requests.close()
            self.answers.close()
            threading.Thread(target=_stop_when_orphaned, args=[server], daemon=True).start()
            status = 0 if perform(task) else 1
        except KeyboardInterrupt:
            status = 128 + signal.SIGTERM
        except BaseException:
            traceback.print_exc()
        finally:
            sys.stdout.flush()
            os._exit(status)

    def _reap(self) -> list[tuple[str, int]]:
        waited = [os.waitpid(worker, os.WNOHANG) for worker in self.workers]
        return [
            (self.workers.pop(worker), os.waitstatus_to_exitcode(status))
            for worker, status in waited
            if worker
        ]

    def _stop_workers(self) -> None:
        for stop in (signal.SIGTERM, signal.SIGKILL):
            for worker in self.workers:
                os.kill(worker, stop)
            deadline = time.monotonic() + SECONDS_TO_STOP
            while self.workers and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS)
                self._reap()


def _stop_when_orphaned(server: int) -> None:
    while os.getppid() == server:
        time.sleep(0.5)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    Server().serve()
    os._exit(0)  # unloading torch would take a second
