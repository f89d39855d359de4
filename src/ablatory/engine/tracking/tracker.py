"""Tells the publisher, a process of its own, what each run is doing. It never waits for W&B."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

from ablatory.config.schema import Logger
from ablatory.config.tree import flatten
from ablatory.engine.planner import Run
from ablatory.engine.result import Result
from ablatory.engine.store import Store
from ablatory.engine.tracking.account import choose_mode, choose_project, shortened
from ablatory.files import digest
from ablatory.measurement import Point
from ablatory.notices import say

SECONDS_TO_FINISH = 60
SECONDS_FOR_EACH_RUN = 2


class Tracker:
    """One W&B run for each run of a study, once: a mark in the store says that it has been sent."""

    def __init__(self, logger: Logger, store: Store, study: str | None) -> None:
        self.mode = "disabled" if store.is_read_only else choose_mode(logger)
        self.project = "" if self.mode == "disabled" else choose_project(logger)
        self.entity, self.store, self.study = logger.entity, store, study
        self._sent: dict[str, int] = {}  # points, by run
        self._sent_before: set[str] = set()
        self._last_steps: dict[str, str] = {}
        self._ids: dict[str, str] = {}
        self._publisher: subprocess.Popen[bytes] | None = None
        self._writer = ThreadPoolExecutor(1)

    def show(self, run: Run, name: str, curve: list[Point]) -> None:
        """Open the run's page if need be, and add the points that are new."""
        self._last_steps[run_id := run.id] = run.steps[-1].id
        if self.mode == "disabled" or run_id in self._sent_before:
            return
        if run_id not in self._sent:
            if self._mark(run_id).exists():
                self._sent_before.add(run_id)
                return
            self._sent[run_id] = 0
            flat = {**flatten(run.config.written()), "run": run_id}
            flat.pop("launcher.setup", None)  # its lines may export secrets
            self._open(run_id, name, config=flat)
        if points := curve[self._sent[run_id] :]:
            self._sent[run_id] = len(curve)
            self._send("log", run_id, points=points)

    def done(self, run_id: str, result: Result, samples: Callable[[], list[list[str]]]) -> None:
        if run_id in self._sent:
            summary = {
                f"{part}/{name}": value
                for part, figures in result.figures().items()
                for name, value in figures.items()
            }
            mark = str(self._mark(run_id))
            self._send("finish", run_id, summary=summary, samples=samples(), mark=mark)

    def tables(self, name: str, sheets: Mapping[str, list[list[Any]]]) -> None:
        """A report's tables get a page of their own, and another whenever they change."""
        page = f"report-{digest([name, sheets, self.project, self.entity])}"
        mark = self.store.home / "wandb" / "sent" / f"{page}.{self.mode}"
        if self.mode != "disabled" and not mark.exists():
            self._ids[page] = page
            self._open(page, f"{name}: report", job_type="report")
            self._send("tables", page, sheets=sheets, mark=str(mark))

    def failed(self, run_id: str, reason: str) -> None:
        if self._sent.pop(run_id, None) is not None:
            self._send("fail", run_id, reason=reason)

    def pruned(self, run_id: str, reason: str) -> None:
        if self._sent.pop(run_id, None) is not None:
            self._send("prune", run_id, reason=reason)

    def close(self) -> None:
        if (publisher := self._publisher) is None:
            return
        self._writer.submit(cast(IO[bytes], publisher.stdin).close)
        try:
            status = publisher.wait(SECONDS_TO_FINISH + SECONDS_FOR_EACH_RUN * len(self._ids))
        except subprocess.TimeoutExpired:
            status = 1
        finally:
            publisher.kill()
            publisher.wait()
            self._writer.shutdown()
        if status:
            say(f"W&B did not get everything ({self._log}); the same command sends the rest")

    @property
    def _log(self) -> Path:
        return self.store.home / "wandb" / "publisher.log"

    def _stem(self, run_id: str) -> str:
        return f"{run_id}-{digest([self.study, self.project, self.entity])[:8]}"

    def _mark(self, run_id: str) -> Path:
        made = self.store.record(self._last_steps[run_id])
        version = made["digest"] if made else "new"
        return self.store.home / "wandb" / "sent" / f"{self._stem(run_id)}.{self.mode}.{version}"

    def _wandb_id(self, run_id: str) -> str:
        """A run that was made afresh gets a new page, since W&B cannot replace a curve."""
        if run_id not in self._ids:
            sent = len(list(self._mark(run_id).parent.glob(f"{self._stem(run_id)}.{self.mode}.*")))
            self._ids[run_id] = self._stem(run_id) + (f"-{sent + 1}" if sent else "")
        return self._ids[run_id]

    def _open(self, run_id: str, name: str, **about: object) -> None:
        group = self.study and shortened(self.study)
        self._send("open", run_id, name=shortened(name), group=group, **about)

    def _send(self, action: str, run_id: str, **details: object) -> None:
        if self._publisher is None:
            self._publisher = self._start_publisher()
        message = json.dumps({"action": action, "run_id": self._wandb_id(run_id), **details})
        self._writer.submit(_write, cast(IO[bytes], self._publisher.stdin), message)

    def _start_publisher(self) -> "subprocess.Popen[bytes]":
        self._log.parent.mkdir(exist_ok=True)
        where = {"dir": str(self.store.home), "project": self.project, "entity": self.entity}
        publisher = [sys.executable, "-P", "-m", "ablatory.engine.tracking.publisher"]
        with self._log.open("ab") as log:
            return subprocess.Popen(
                [*publisher, self.mode, json.dumps(where)],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env={"WANDB_ERROR_REPORTING": "false", **os.environ},
                start_new_session=True,
            )


def _write(pipe: IO[bytes], message: str) -> None:
    with suppress(BrokenPipeError):  # `close` reports a publisher that died
        pipe.write(message.encode() + b"\n")
        pipe.flush()
