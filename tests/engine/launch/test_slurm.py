"""Against a real cluster, which `.ci/services` starts."""

import json
import os
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import pytest
from builders import plan, toy, weights_of, write_lines
from offline_wandb import logged_runs
from processes import OFTEN_SEEN, running, updates, wait_until
from torch.testing import assert_close

import ablatory
from ablatory import InputError
from ablatory.engine.launch.slurm import queue, requests
from ablatory.engine.launch.slurm.jobs import SlurmWorkers
from ablatory.engine.launch.slurm.requests import options_for
from ablatory.engine.store import Store
from ablatory.errors import RunError

SLURM = ["launcher=slurm", "launcher.poll_seconds=0.5"]


def jobs(kind=""):
    return [job for job in queue.listed(Store()) if job.step_id.startswith(kind)]


def rank_of(job, rank):
    """The id of its process."""
    marks = {f"SLURM_JOB_ID={job.id}", f"SLURM_PROCID={rank}", f"ABLATORY_HOME={Store().home}"}
    for file in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if marks <= set(file.read_text(errors="replace").split("\0")):
                return int(file.parent.name)
    raise LookupError(rank)


@pytest.mark.slow
def test_a_job_outlives_its_coordinator_a_time_limit_and_pre_emption(slurm, inline, monkeypatch):
    words = toy("trainer.max_steps=500", "model.dropout=0.1", *OFTEN_SEEN)
    on_cluster = [*words, *SLURM, "logger=wandb", "launcher.setup=['echo set up']"]
    with running("train", *on_cluster) as process:
        wait_until(updates)
        process.kill()
    [job] = jobs("train")
    with running("train", *on_cluster, "--json") as process:
        queue.call("scancel", "--signal=USR2", job.id)  # as before the time limit
        wait_until(lambda: jobs("train")[0].state == "PENDING")
        [reached] = updates()
        wait_until(lambda: max(updates(), default=0) > reached)
        queue.call("scontrol", "requeue", job.id)  # as pre-emption does
        output, errors = process.communicate(timeout=180)
    assert process.returncode == 0, errors
    run = json.loads(output)
    assert [each.id for each in jobs("train")] == [job.id]
    assert "Restarts=2" in queue.call("scontrol", "show", "job", job.id)
    order = [each.step_id.split("-")[0] for each in sorted(jobs(), key=lambda x: int(x.id))]
    assert order == ["prepare", "train", "decode", "score"]
    assert sum(log["text"].count("set up") for log in ablatory.runs("logs", run["id"])["logs"]) == 6
    [page] = logged_runs()
    assert max(point.get("update", 0) for point in page["history"]) == 500
    assert "set up" not in str(page["config"])

    monkeypatch.setenv("ABLATORY_HOME", "unbroken")
    assert_close(weights_of(run), weights_of(ablatory.train(*words)), atol=0, rtol=0)


@pytest.mark.slow
def test_a_trial_on_two_nodes_loses_a_rank_and_ends_as_on_one(slurm, inline, monkeypatch):
    words = toy("trainer.precision=32-true", "optim.eps=1e-3", "trainer.max_steps=100", *OFTEN_SEEN)
    nodes = ["trainer.num_nodes=2", "launcher.sbatch.partition=both"]
    with running(
        "sweep", *words, *SLURM, *nodes, "optim.lr=choice(1e-4)", "sweep.trials=1", "--json"
    ) as process:
        wait_until(updates)
        os.kill(rank_of(jobs("train")[0], 1), signal.SIGKILL)
        output, errors = process.communicate(timeout=180)
    assert (process.returncode, "trial 0: resuming" in errors) == (0, True), errors
    shared, words = (
        ablatory.runs("show", json.loads(output)["best"]["run"]),
        [*words, "optim.lr=1e-4"],
    )
    assert shared["context"]["devices"] == 2
    assert "NumNodes=2" in queue.call("scontrol", "show", "job", jobs("train")[0].id)
    monkeypatch.setenv("ABLATORY_HOME", "alone")
    assert_close(weights_of(shared), weights_of(ablatory.train(*words)), atol=1e-4, rtol=0)


@pytest.mark.slow
def test_the_queue_is_capped_and_can_be_cancelled(slurm):
    words = toy(*SLURM, "seed=1,2,3", "launcher.workers=2", "+launcher.steps.train.hold=true")
    with running("study", *words) as process:
        wait_until(lambda: len(list(Path("runs/jobs").glob("train-*/*_submitted.pkl"))) == 2)
        os.kill(process.pid, signal.SIGINT)
        assert "goes on with 2 jobs" in process.communicate(timeout=60)[1]
    # All three runs share that job, which stays in the queue for a moment after its output is in.
    wait_until(lambda: all(job.state in queue.ENDED for job in jobs("prepare")))
    assert [job.state for job in jobs("train")] == ["PENDING"] * 2
    statuses = sorted(run["status"] for run in ablatory.runs()["runs"])
    assert statuses == ["queued", "queued", "unfinished"]
    pruning = ablatory.runs("prune", dry_run=True)
    assert (len(pruning["removed"]), len(pruning["in_use"])) == (1, 2)
    assert len(ablatory.runs("cancel", "all")["cancelled"]) == 2
    assert [job.state for job in jobs("train")] == ["CANCELLED"] * 2


@pytest.mark.slow
@pytest.mark.parametrize("presses", [1, 2])
def test_a_job_submitted_during_a_stop_is_counted(slurm, monkeypatch, capsys, presses):
    def submit(*_):
        for _ in range(presses):
            signal.raise_signal(signal.SIGINT)
        return "17"

    monkeypatch.setattr(SlurmWorkers, "_submit", submit)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    with pytest.raises(KeyboardInterrupt):
        ablatory.train(*toy(*SLURM))
    assert ("goes on with 1 job:" in capsys.readouterr().err) == (presses == 1)


@pytest.mark.slow
def test_a_bad_set_up_line_or_a_busy_controller_costs_no_trial(slurm, monkeypatch, capsys):
    under_way, faults = queue.under_way, [RunError("squeue failed: busy")] * 2

    def busy(store):
        if faults:
            raise faults.pop()
        return under_way(store)

    monkeypatch.setattr(queue, "under_way", busy)
    words = toy(
        *SLURM,
        "optim.lr=0.1,0.2",
        "launcher.setup=['echo no module; exit 3']",
        "launcher.workers=1",
    )
    results = ablatory.sweep(*words)
    assert [trial["state"] for trial in results["trials"]] == ["running"]
    assert "busy; trying again" in capsys.readouterr().err
    assert (
        "no module" in Path(ablatory.runs("show", results["trials"][0]["run"])["log"]).read_text()
    )


def test_each_step_asks_for_what_it_needs(slurm):
    typed = [
        "launcher.sbatch.partition=gpu",
        "+launcher.steps.align.cpus-per-task=3",
        "launcher.sbatch.mem=0",
    ]
    for gres, extra in (("gpu:2", []), ("gpu:a:2", ["+launcher.sbatch.gres=gpu:a:2"])):
        run = plan(*toy(*SLURM, *typed, *extra, "decoder=nat_fertility", "trainer=ddp"))
        asked = {step.name: options_for(run.config.launcher, step) for step in run.steps}
        found = {
            k: (x.get("gres"), x["ntasks_per_node"], x["cpus_per_task"]) for k, x in asked.items()
        }
        assert asked["train"]["mem"] == 0
        on_gpus, plain = (gres, 2, 1), (None, 1, 1)
        assert found == {
            "prepare": plain,
            "align": (None, 1, 3),
            "train": on_gpus,
            "decode": on_gpus,
            "score": plain,
        }


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("trainer=ddp trainer.devices=3 launcher.sbatch.partition=gpu", "`train` .*gres=gpu:3"),
        ("trainer=gpu", "cannot run `train`"),
        ("launcher.sbatch.partition=absent", "invalid partition"),
        ("+launcher.sbatch.qoss=high", "--qoss"),
        ("+launcher.sbatch.job-name=mine", "set by the launcher"),
        ("+launcher.sbatch.nodes=2", "trainer.num_nodes"),
        ("+launcher.steps.trian.mem=1G", "did you mean 'train'"),
    ],
)
def test_what_the_cluster_cannot_give_is_refused_before_any_job(overrides, message, slurm):
    with pytest.raises(InputError, match=message):
        ablatory.train(*toy(*SLURM, *overrides.split()))
    assert not jobs()


def test_a_machine_without_sbatch(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="needs `sbatch`"):
        ablatory.train(*toy(*SLURM))


def test_a_store_whose_locks_stay_on_one_host_is_refused(monkeypatch, tmp_path):
    monkeypatch.setattr(requests, "MOUNTS", tmp_path / "mounts")
    requests.MOUNTS.write_text(
        "disk / ext4 rw 0 0\n"
        "a:/x /my\\040home nfs rw,vers=3,nolock,local_lock=all 0 0\n"
        "a:/y /my\\040home/shared nfs4 rw,local_lock=none 0 0\n"
    )
    requests.check_locks(Path("/my home/shared/runs"))
    with pytest.raises(InputError, match="/my home is mounted with local_lock=all"):
        requests.check_locks(Path("/my home/runs"))


@pytest.mark.slow
def test_jobs_take_nothing_from_the_shell_of_another_job(slurm, monkeypatch):
    of_a_job = {"SLURM_JOB_ID": "999", "SLURM_NTASKS": "3", "SLURM_CPU_BIND": "mask_cpu:0x800"}
    of_a_job |= {"SRUN_CPUS_PER_TASK": "9", "SLURM_MEM_PER_CPU": "1", "TMPDIR": "/of/that/job"}
    of_a_user = {"SBATCH_PARTITION": "gpu", "SBATCH_JOB_NAME": "x", "SQUEUE_PARTITION": "gpu"}
    words = toy(*SLURM, "launcher.sbatch.partition=main", "launcher.setup=[env]")
    with monkeypatch.context() as patch:
        for name, value in (of_a_job | of_a_user | {"SBATCH_ACCOUNT": "lab"}).items():
            patch.setenv(name, value)
        run = ablatory.train(*words)
        assert (run["status"], len(jobs()), os.environ["SLURM_NTASKS"]) == ("done", 4, "3")
    shown = queue.call("scontrol", "show", "job", jobs("train")[0].id)
    assert all(each in shown for each in ("Partition=main", "Account=lab", "NumTasks=1"))
    inherited = ablatory.runs("logs", run["id"])["logs"][0]["text"].splitlines()
    assert not {f"{name}={x}" for name, x in (of_a_job | of_a_user).items()} & set(inherited)


def test_a_hidden_partition_shows_its_jobs_and_gpus(slurm, monkeypatch, tmp_path):
    for program in ("squeue", "sinfo"):  # nothing is hidden from root
        as_nobody = f'exec setpriv --reuid=65534 {shutil.which(program)} "$@"'
        Path(write_lines(program, ["#!/bin/sh", as_nobody])).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    name = queue.job_name(Store(), "train-1")
    words = ["--hold", "--parsable", "--partition=hidden", f"--job-name={name}", "--wrap=true"]
    job = queue.call("sbatch", *words).strip()
    try:
        assert name not in queue.call("squeue", "--format=%j")
        assert [each.id for each in jobs()] == [job]
    finally:
        queue.call("scancel", job)
    run = plan(*toy(*SLURM, "trainer=auto", "launcher.sbatch.partition=hidden"))
    assert options_for(run.config.launcher, run.named_steps["train"])["gres"] == "gpu:1"


@pytest.mark.slow
def test_speed_is_timed_in_a_job(slurm, inline, monkeypatch):
    run = ablatory.train(*toy())
    monkeypatch.delattr("ablatory.search.timing.time_systems")
    results = ablatory.study(*toy(*SLURM, "study.speed=true", "launcher.threads=2"))
    assert "2 threads" in results["rows"][0]["speed"]["hardware"]
    [job] = jobs()
    assert (job.step_id[:6], "NumCPUs=2" in queue.call("scontrol", "show", "job", job.id)) == (
        "speed-",
        True,
    )
    with pytest.raises(RunError, match=r"job \d+ died"):
        ablatory.compare(run["id"], *SLURM, "launcher.setup=['exit 3']")
