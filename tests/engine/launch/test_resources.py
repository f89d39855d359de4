import shutil
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import pytest
from builders import InlinePool, config_of, plan, toy

import ablatory
from ablatory import InputError
from ablatory.engine.launch import local
from ablatory.engine.launch.display import seconds_left
from ablatory.engine.launch.local import LocalWorkers
from ablatory.engine.launch.workers import StepStates
from ablatory.engine.store import Store
from ablatory.errors import RunError
from ablatory.files import read_json, write_json
from ablatory.machine import cpu
from ablatory.machine.gpus import Gpu, Gpus


def with_gpus(patch, count):
    found = Gpus([Gpu(str(number), "mock", 1, "bf16-mixed") for number in range(count)])
    patch.setattr(local, "find_gpus", lambda: found)


def numbers(call):
    return list(map(int, call.args[0]["visible_gpus"]))


def trainings(count, *overrides):
    return [plan("data.pairs=20", f"seed={seed}", *overrides).steps[1] for seed in range(count)]


@pytest.mark.parametrize(
    ("gpus", "runs", "overrides", "workers", "threads"),
    [
        (0, 9, [], 8, 1),
        (0, 2, [], 2, 4),
        (0, 1, [], 1, 8),
        (0, 9, ["launcher.threads=2"], 4, 2),
        (0, 9, ["launcher.workers=2"], 2, 4),
        (0, 9, ["trainer=ddp"], 4, 1),
        (2, 9, [], 2, 4),
        (4, 9, ["trainer=ddp"], 2, 2),
    ],
)
def test_eight_cores_are_all_used(gpus, runs, overrides, workers, threads, monkeypatch):
    monkeypatch.setattr(local, "cores", lambda: 8)
    with_gpus(monkeypatch, gpus)
    allotted = local.allot(config_of(*overrides).launcher, trainings(runs, *overrides))
    assert (allotted.workers, allotted.threads) == (workers, threads)


@pytest.mark.parametrize(("limit", "cores"), [("250000 100000", 3), ("max 100000", 64)])
def test_a_containers_quota_counts(limit, cores, monkeypatch, tmp_path):
    (tmp_path / "cpu.max").write_text(limit)
    monkeypatch.setattr(cpu, "CPU_QUOTA", tmp_path / "cpu.max")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    assert cpu.cores() == cores


def test_asking_for_a_gpu_that_is_not_there(monkeypatch):
    with_gpus(monkeypatch, 0)
    with pytest.raises(InputError, match="no GPU"):
        local.allot(config_of().launcher, trainings(1, "trainer=gpu"))


@pytest.mark.parametrize(("gpus", "message"), [(0, "no GPU and 2 cores"), (2, "2 GPUs")])
def test_asking_for_more_devices_than_exist(gpus, message, monkeypatch):
    monkeypatch.setattr(local, "cores", lambda: 2)
    with_gpus(monkeypatch, gpus)
    with pytest.raises(InputError, match=f"devices=4, but .* {message}"):
        ablatory.train("data.pairs=20", "trainer=ddp", "trainer.devices=4")
    assert not Path("runs").exists()


def test_several_nodes_need_a_cluster():
    with pytest.raises(InputError, match="num_nodes=2 needs launcher=slurm"):
        ablatory.train(*toy("trainer.num_nodes=2"))


def test_scoring_asks_for_one_gpu_if_a_metric_has_a_model(monkeypatch):
    words = toy("trainer=ddp", "trainer.accelerator=gpu")
    assert plan(*words).steps[-1].resources is None
    comet = "metrics=[bleu,comet]", "metrics.comet.command='cat {hypotheses}'"
    run = plan(*words, *comet)
    assert (run.steps[-1].resources.accelerator, run.steps[-1].ranks) == ("gpu", 1)
    with_gpus(monkeypatch, 4)
    launcher = run.config.launcher
    assert local.allot(launcher, run.steps) == local.allot(launcher, plan(*words).steps)


@pytest.mark.parametrize(
    ("own", "wanted"),
    [("model.ffn:16", ("cpu", 2)), ("trainer.devices:1", ("cpu", 1)), ("trainer:gpu", ("gpu", 1))],
)
def test_a_teacher_has_its_students_devices_unless_it_is_given_others(own, wanted):
    words = toy("decoder=nat_ctc", "teacher=at", f"teacher.overrides={{{own}}}")
    teacher = plan(*words, "trainer.devices=2").named_steps["teacher"]
    assert teacher.resources[:2] == wanted
    assert teacher.id == plan(*words).named_steps["teacher"].id


def test_a_run_that_was_begun_in_float16_is_not_resumed_on_a_cpu(inline, monkeypatch):
    def stopped(*arguments):
        (folder := arguments[5]).mkdir(exist_ok=True)
        (folder / "kept").touch()
        raise RunError("stopped")

    with monkeypatch.context() as patch:
        patch.setattr("ablatory.training.fit.fit", stopped)
        assert ablatory.train(*toy())["error"].endswith("stopped")
    [work] = (Store().work(x.id) for x in plan(*toy()).steps if x.trains)
    write_json(work.context, read_json(work.context) | {"precision": "16-mixed"})
    assert "begun in float16" in ablatory.train(*toy())["error"]
    assert work.has_checkpoints
    ablatory.runs("prune", unfinished=True)
    assert ablatory.train(*toy())["status"] == "done"


@pytest.mark.parametrize(
    ("overrides", "handed"),
    [
        ([], [[0], [1], [2], [3]]),
        (["trainer=ddp"], [[0, 1], [2, 3]]),
        (["trainer=ddp", "trainer.devices=3"], [[0, 1, 2]]),
        (["launcher.workers=2"], [[0], [1]]),
        (["launcher.workers=8"], [[0], [1], [2], [3]] * 2),
    ],
)
def test_gpus_are_handed_out_and_taken_back(overrides, handed, monkeypatch):
    with_gpus(monkeypatch, 4)
    monkeypatch.setattr("ablatory.engine.launch.local.Pool", lambda: pool)
    monkeypatch.setattr("ablatory.engine.launch.local.replace", lambda _, **fields: fields)
    pool, steps = Mock(), trainings(9, *overrides)
    workers = LocalWorkers(config_of(*overrides).launcher, Store())
    workers.admit(steps)
    for step in [*steps, steps[0].roles["prepare"]]:
        if workers.has_room(step):
            workers.start(step, None)
    assert [numbers(call) for call in pool.start.call_args_list] == [*handed, []]

    pool.wait.return_value = steps[len(handed) - 1].id, 0
    workers.wait(0)
    assert workers.has_room(steps[-1])
    workers.start(steps[-1], None)
    assert numbers(pool.start.call_args) == handed[-1]


@pytest.mark.slow
def test_seeds_that_are_added_to_stored_ones_get_a_gpu(inline, monkeypatch):
    handed = []

    class Recording(InlinePool):
        def start(self, task):
            if task.id.startswith("train-"):
                handed.append(task.visible_gpus)
            super().start(replace(task, visible_gpus=[]))

    words = toy("attention.heads=1,2", "seed=1,2", "study.metric=chrf", "trainer.accelerator=auto")
    with_gpus(monkeypatch, 0)
    ablatory.study(*words)
    with_gpus(monkeypatch, 2)
    monkeypatch.setattr(local, "Pool", Recording)
    ablatory.study(*words, "study.half_width=1e-6", "study.max_seeds=3")
    assert sorted(handed) == [["0"], ["1"]]


@pytest.mark.slow
def test_a_study_that_comes_whole_from_a_report_needs_no_gpu(inline, monkeypatch):
    with_gpus(monkeypatch, 0)
    words = toy("attention.heads=1,2", "study.name=heads")
    made = ablatory.study(*words)
    shutil.rmtree("runs")
    again = ablatory.study(*words, "study.reuse=heads", "trainer.accelerator=gpu")
    assert again["steps"]["ran"] == []
    assert [row["metrics"] for row in again["rows"]] == [row["metrics"] for row in made["rows"]]


def test_the_time_left_counts_the_queue():
    first, second, *queue = trainings(5)
    progress = {
        step: {"update": at, "total": 100, "pace": 1, "curve": []}
        for step, at in ((first, 90), (second, 50))
    }
    assert seconds_left(StepStates(queue, [first, second], progress=progress), 2, {}.get) == 210
