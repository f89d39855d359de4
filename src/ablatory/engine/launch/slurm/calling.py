"""Measuring in a job, since a login node is busy and has other hardware."""

import signal
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from ablatory.config.schema import Launcher
from ablatory.engine.launch.slurm import queue
from ablatory.engine.launch.slurm.jobs import CAUSES, SECONDS_FOR_FILES
from ablatory.engine.launch.slurm.requests import (
    check_cluster,
    check_request,
    sbatch_options,
)
from ablatory.engine.launch.slurm.submitting import submit, with_retries
from ablatory.engine.step import Resources
from ablatory.engine.store import Store, read_if_whole
from ablatory.errors import InputError, RunError
from ablatory.files import Json, write_json
from ablatory.notices import collecting_warnings, say, warn, warnings_so_far

TICK_SECONDS = 0.25


def call_in_a_job(
    function: Callable[[], Any], kinds: Sequence[str], wanted: Resources, launcher: Launcher
) -> Any:
    """Return the JSON value that the function gives on a node. The job ends with this command."""
    check_cluster(launcher)
    check_request(options := sbatch_options(launcher, kinds, wanted), kinds[-1])
    (store := Store()).create()
    name = f"{kinds[-1]}-{uuid.uuid4().hex[:16]}"
    file = queue.job_folder(store, name) / "answer.json"
    attempt = partial(submit, partial(_answer, function), file, name, options, launcher, store)
    job_id = with_retries(attempt, launcher.poll_seconds)
    try:
        say(f"measuring {kinds[-1]} in Slurm job {job_id}")
        answer = _await(job_id, file, store, launcher.poll_seconds)
    except BaseException:
        with suppress(RunError):  # it has ended
            queue.call("scancel", job_id)
        raise
    for warning in answer["warnings"]:
        warn(warning)
    if "error" in answer:
        raise (InputError if answer["bad_input"] else RunError)(answer["error"])
    return answer["value"]


def _answer(function: Callable[[], Any], file: Path) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # submitit's handler would ignore it
    answer: Json
    with collecting_warnings():
        try:
            answer = {"value": function()}
        except (InputError, RunError) as error:
            answer = {"error": str(error), "bad_input": isinstance(error, InputError)}
        write_json(file, answer | {"warnings": warnings_so_far()})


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
            raise RunError(f"Slurm job {job_id} {cause} (see {log})")
    return answer
