"""A process that imports the slow modules once, and forks a worker for each rank of each task.

It reads requests from standard input and answers on standard output, one JSON value a line. When
its input closes, because the coordinator is done or dead, it stops the workers and exits.
`multiprocessing`'s fork server would run the user's `__main__` again, and outlive a killed parent.
"""

import json
import math
import os
import select
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NoReturn

from ablatory.engine.store import Store
from ablatory.engine.worker import Task, perform, preload, warm_up
from ablatory.files import Json
from ablatory.machine.gpus import show_only

SECONDS_TO_STOP = 30
POLL_SECONDS = 0.02


@dataclass
class Ranks:
    """One task's processes. When one of them ends, the others are stopped."""

    leader: int
    alive: set[int]
    statuses: dict[int, int] = field(default_factory=dict)
    deadline: float = math.inf

    def stop(self) -> None:
        if self.deadline == math.inf:
            self.deadline = time.monotonic() + SECONDS_TO_STOP
            for process in self.alive:
                os.kill(process, signal.SIGTERM)

    def reap(self) -> None:
        overdue = time.monotonic() > self.deadline
        for process in list(self.alive):
            if overdue:
                os.kill(process, signal.SIGKILL)
            ended, status = os.waitpid(process, 0 if overdue else os.WNOHANG)
            if ended:
                self.alive.remove(process)
                if not overdue:
                    self.statuses[process] = os.waitstatus_to_exitcode(status)
        if self.leader not in self.alive or any(self.statuses.values()):
            self.stop()

    @property
    def status(self) -> int:
        """The exit status of the rank whose end caused the others'."""
        if self.statuses.get(self.leader) == 0:
            return 0
        faults = [status for status in self.statuses.values() if status] or [-signal.SIGTERM]
        return -signal.SIGKILL if -signal.SIGKILL in faults else faults[0]


class Server:
    def __init__(self) -> None:
        self.requests = os.fdopen(os.dup(0), "rb", buffering=0)
        self.answers = os.fdopen(os.dup(1), "wb", buffering=0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)  # what a library prints must not pass for an answer
        self.tasks: dict[str, Ranks] = {}

    def serve(self) -> None:
        try:
            while True:
                if select.select([self.requests], [], [], POLL_SECONDS)[0]:
                    if not (line := self.requests.readline()):
                        return
                    action, details = json.loads(line)
                    getattr(self, action)(*details)
                for ended in self._reap():
                    self.answers.write(json.dumps(ended).encode() + b"\n")
        except BrokenPipeError:
            return
        finally:
            for ranks in self.tasks.values():
                ranks.stop()
            while self.tasks:
                time.sleep(POLL_SECONDS)
                self._reap()

    def preload(self, modules: list[str]) -> None:
        preload(modules)

    def start(self, described: Json) -> None:
        task = Task(**described)
        preload(task.preloads)
        warm_up(task.target)
        server, processes = os.getpid(), []
        for rank in range(task.ranks):
            processes.append(os.fork() or self._work(task, rank, server))
        self.tasks[task.id] = Ranks(processes[0], set(processes))

    def stop(self, step_id: str) -> None:
        if ranks := self.tasks.get(step_id):
            ranks.stop()

    def _work(self, task: Task, rank: int, server: int) -> NoReturn:
        status = 1
        try:
            self.requests.close()
            self.answers.close()
            show_only(task.visible_gpus or [])
            threading.Thread(target=_stop_when_unwanted, args=[task, server], daemon=True).start()
            status = 0 if perform(task, rank) else 1
        except (KeyboardInterrupt, SystemExit):  # the second is Lightning's answer to SIGTERM
            status = 128 + signal.SIGTERM
        except BaseException:
            traceback.print_exc()
        finally:
            with suppress(OSError):  # the log's disk is full
                sys.stdout.flush()
            os._exit(status)

    def _reap(self) -> list[tuple[str, int]]:
        for ranks in self.tasks.values():
            ranks.reap()
        ended = [step_id for step_id, ranks in self.tasks.items() if not ranks.alive]
        return [(step_id, self.tasks.pop(step_id).status) for step_id in ended]


def _stop_when_unwanted(task: Task, server: int) -> None:
    """End this worker when the server has died, or `runs cancel` has marked the step."""
    store = Store(task.home)
    while os.getppid() == server and not _is_cancelled(store, task):
        time.sleep(0.5)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(SECONDS_TO_STOP)
    os.kill(os.getpid(), signal.SIGKILL)


def _is_cancelled(store: Store, task: Task) -> bool:
    return (failure := store.failure(task.id)) is not None and failure["status"] == "cancelled"


if __name__ == "__main__":
    Server().serve()
    os._exit(0)  # unloading torch would take a second
