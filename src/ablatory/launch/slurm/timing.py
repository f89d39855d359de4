"""Timing decoding in a job, since a login node is busy and has other hardware."""

import signal
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ablatory.config.schema import Launcher, RunConfig
from ablatory.errors import InputError, RunError
from ablatory.files import Json, write_json
from ablatory.launch.slurm import queue
from ablatory.launch.slurm.jobs import CAUSES, SECONDS_FOR_FILES
from ablatory.launch.slurm.requests import TIMING, check_cluster, check_request, options_for_timing
from ablatory.launch.slurm.submitting import patiently, submit
from ablatory.notices import collecting_warnings, say, warn, warnings_so_far
from ablatory.pipeline.catalog import find_run
from ablatory.pipeline.loading import LoadedRun
from ablatory.pipeline.speed import measure_speed
from ablatory.pipeline.store import Store, read_if_whole

TICK_SECONDS = 0.25


@dataclass(frozen=True)
class Timing:
    runs: list[tuple[Path, Json, Sequence[str]]]
    """The folder, the config as it is written down, and the import roots of each."""
    split: str
    answer: Path


def time_in_a_job(runs: Sequence[LoadedRun], split: str, launcher: Launcher) -> list[Json]:
    """Return what `measure_speed` gives on a node. The job ends with this command."""
    check_cluster(launcher)
    options = options_for_timing(launcher, [run.config.trainer for run in runs])
    check_request(options, TIMING)
    (store := Store()).create()
    name = f"{TIMING}-{uuid.uuid4().hex[:16]}"
    described = [(run.stored.folder, run.config.written(), run.roots) for run in runs]
    timing = Timing(described, split, queue.job_folder(store, name) / "speeds.json")
    attempt = partial(submit, time_on_node, timing, name, options, launcher, store)
    job_id = patiently(attempt, launcher.poll_seconds)
    try:
        say(f"timing {len(runs)} systems in Slurm job {job_id}")
        answer = _await(job_id, timing.answer, store, launcher.poll_seconds)
    except BaseException:
        with suppress(RunError):  # it has ended
            queue.call("scancel", job_id)
        raise
    for warning in answer["warnings"]:
        warn(warning)
    if "error" in answer:
        raise (InputError if answer["bad_input"] else RunError)(answer["error"])
    return list(answer["speeds"])


def time_on_node(timing: Timing) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # submitit's handler would ignore it
    answer: Json
    with collecting_warnings():
        try:
            runs = [
                LoadedRun(find_run(folder, Store()), RunConfig.from_written(config), roots)
                for folder, config, roots in timing.runs
            ]
            answer = {"speeds": measure_speed(runs, timing.split)}
        except (InputError, RunError) as error:
            answer = {"error": str(error), "bad_input": isinstance(error, InputError)}
        write_json(timing.answer, answer | {"warnings": warnings_so_far()})


def _await(job_id: str, file: Path, store: Store, poll_seconds: float) -> Json:
    polled, ended_at = time.monotonic(), None
    while not (answer := read_if_whole(file)):
        time.sleep(TICK_SECONDS)
        if (now := time.monotonic()) - polled < poll_seconds:
            continue
        polled = now
        try:
            state = {job.id: job.state for job in queue.listed(store)}.get(job_id, "COMPLETED")
        except RunError as error:  # a busy controller stops no job
            say(f"{error}; trying again")
            continue
        if state not in queue.ENDED:
            ended_at = None
        elif ended_at is None:  # a requeued job passes through these states
            ended_at = now
        elif state != "COMPLETED" or now - ended_at > SECONDS_FOR_FILES:
            cause, log = CAUSES.get(state, "died"), file.with_name(f"{job_id}_0_log.out")
            raise RunError(f"Slurm job {job_id}, which times decoding, {cause} (see {log})")
    return answer
