"""Tells the publisher, a process of its own, what each run is doing. It never waits for W&B."""

import configparser
import json
import netrc
import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast
from urllib.parse import urlsplit

from ablatory.config.schema import Logger
from ablatory.config.tree import flatten
from ablatory.engine.planner import Run
from ablatory.engine.result import Result
from ablatory.engine.store import Store
from ablatory.errors import InputError
from ablatory.files import digest
from ablatory.measurement import Point
from ablatory.notices import say

MODES_BY_ENVIRONMENT = {"offline": "offline", "dryrun": "offline", "disabled": "disabled"}
LONGEST_NAME = 128
NOT_IN_A_PROJECT = "/\\#?%:"
SECONDS_TO_FINISH = 60
SECONDS_FOR_EACH_RUN = 2


def choose_mode(logger: Logger) -> str:
    if logger.mode == "online" and not logged_in():
        raise InputError("logger.mode=online, but you are not logged in; run `wandb login` first")
    if logger.mode != "auto":
        return logger.mode
    return MODES_BY_ENVIRONMENT.get(_setting("mode") or "", "online" if logged_in() else "offline")


def choose_project(logger: Logger) -> str:
    """Return the project's name, which W&B would check only once training has begun."""
    project = logger.project or os.environ.get("WANDB_PROJECT") or "ablatory"
    if len(project) > LONGEST_NAME or set(project) & set(NOT_IN_A_PROJECT):
        raise InputError(
            f"W&B has no project such as '{project}'; give logger.project at most {LONGEST_NAME} "
            f"characters, without {' '.join(NOT_IN_A_PROJECT)}, and name a team in logger.entity"
        )
    return project


def shortened(name: str) -> str:
    """Return a run's or a group's name within W&B's limit. Names that differ still do."""
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 9]}~{digest(name)[:8]}"


def logged_in() -> bool:
    if os.environ.get("WANDB_API_KEY") or os.environ.get("WANDB_IDENTITY_TOKEN_FILE"):
        return True
    host = urlsplit(_setting("base_url") or "https://api.wandb.ai").netloc
    try:
        return host in netrc.netrc(os.environ.get("NETRC") or Path.home() / ".netrc").hosts
    except (OSError, netrc.NetrcParseError):
        return False


def _setting(name: str) -> str | None:
    """Return a W&B setting from the environment, or else from wandb's settings files."""
    folder = Path(os.environ.get("WANDB_CONFIG_DIR") or Path.home() / ".config" / "wandb")
    files = configparser.ConfigParser(interpolation=None)
    with suppress(configparser.Error):
        files.read([folder / "settings", "wandb/settings"])
    return os.environ.get(f"WANDB_{name.upper()}") or files.get("default", name, fallback=None)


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
