"""Storage that outlives its coordinator, and that several of them share."""

import io
import json
import os
import socket
from pathlib import Path
from wsgiref.util import setup_testing_defaults

import optuna_dashboard
import pytest
from builders import packaged_recipe, toy
from optuna.trial import TrialState
from processes import OFTEN_SEEN, result_of, running, updates, wait_until
from warm import children, is_alive

import ablatory
from ablatory.cli.main import main
from ablatory.machine.cpu import cores
from ablatory.studies.sweeps.design import design_sweep
from ablatory.studies.sweeps.storage import open_storage
from ablatory.studies.sweeps.trial_store import TrialStore

LR = "optim.lr=tag(log, interval(1e-4, 1e-2))"
DEFINITION = {"space": [], "objectives": [], "grid": False, "runs": "r"}


@pytest.fixture(params=["journal", "postgresql"])
def where(request):
    return "s.log" if request.param == "journal" else request.getfixturevalue("postgresql")


def ledger(storage):
    return TrialStore(storage, "s", design_sweep([LR], packaged_recipe()), DEFINITION)


def test_a_trial_has_one_coordinator_until_that_is_gone(where):
    with open_storage(where) as storage:
        ours = ledger(storage)
        with open_storage(where) as other:
            theirs = ledger(other)
            assert [each.take(3).number for each in (theirs, ours, theirs)] == [0, 1, 2]
            assert ours.take(3) is theirs.take(3) is None
            theirs.tell(0, TrialState.COMPLETE, [1.0])
        assert wait_until(lambda: ours.take(3), 10).number == 2
        assert ours.take(3) is None


def test_a_journal_whose_last_entry_is_torn_goes_on():
    with open_storage("s.log") as storage:
        ledger(storage).take(2)
    with open("s.log", "a") as file:
        file.write('{"op_code":4,"wor')
    with open_storage("s.log") as storage:
        again = ledger(storage)
        assert [again.take(2).number, again.take(2).number] == [0, 1]


def test_the_dashboard_opens_the_journal(inline):
    results = ablatory.sweep(*toy(LR, "sweep.name=s", "sweep.trials=1"))
    storage = optuna_dashboard._storage_url.get_storage("runs/sweeps/s.log")
    request = {"PATH_INFO": "/api/studies/0", "wsgi.input": io.BytesIO()}
    setup_testing_defaults(request)
    shown = json.loads(b"".join(optuna_dashboard.wsgi(storage)(request, lambda *_: None)))
    assert [trial["values"] for trial in shown["trials"]] == [results["best"]["values"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    "word",
    [
        "sweep.storage=postgresql+psycopg://me:hunter2@127.0.0.1:{port}/db?sslmode=require",
        "sweep.storage=postgresql://127.0.0.1:{port}/db?password=hunter2",
        "sweep.storage=postgresql://me:a@hunter2@127.0.0.1:{port}/db",
        "sweep.storage=postgresql://me:hunter2/db",
        "sweep.storage=postgresql://me:my hunter2@127.0.0.1:{port}/db",
        "sweep.storage=host=127.0.0.1 password=hunter2",
        "sweep.storage=${{oc.env:UNSET_STORAGE}}",
        "sweep.storge=postgresql://me:hunter2@127.0.0.1:{port}/db",
        "postgresql://me:hunter2@127.0.0.1:{port}/db",
    ],
)
def test_a_database_that_cannot_be_used_gets_one_line_without_its_password(word, capsys):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert main(["sweep", *toy(LR), word.format(port=closed.getsockname()[1])]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert "hunter2" not in line
    assert not list(Path().glob("runs/r*"))


@pytest.mark.slow
def test_two_coordinators_share_a_sweep_and_one_takes_over_from_the_other(postgresql):
    long = ["trainer.max_steps=200", *OFTEN_SEEN, "logger=wandb"]
    words = toy(LR, *long, "sweep.trials=3", "launcher.workers=1", f"sweep.storage={postgresql}")
    with running("sweep", *words) as first, running("sweep", *words, "--json") as second:
        wait_until(lambda: len(updates()) == 2)
        family = [x for child in children(first.pid) for x in (child, *children(child))]
        first.kill()
        output, errors = second.communicate(timeout=180)
    wait_until(lambda: not any(map(is_alive, family)), 60)
    assert second.returncode == 0, errors
    trials = json.loads(output)["trials"]
    assert [(x["number"], x["state"]) for x in trials] == [(n, "complete") for n in range(3)]
    assert len(ablatory.runs()["runs"]) == 3

    password = postgresql.partition("@")[0].rpartition(":")[2]
    assert password not in output + errors
    files = [file for file in Path().rglob("*") if file.is_file()]
    assert any(file.suffix == ".wandb" for file in files)
    assert not [file for file in files if password.encode() in file.read_bytes()]


@pytest.mark.slow
@pytest.mark.skipif(cores() < 2, reason="needs two cores")
def test_a_sweep_on_two_ranks_survives_a_killed_coordinator_and_prunes():
    long = ["trainer.max_steps=200", *OFTEN_SEEN, "trainer=ddp"]
    search = [
        "sweep.sampler=grid",
        "sweep.pruner=median",
        "sweep.startup=1",
        "sweep.objective=loss",
    ]
    words = toy(
        "optim.lr=0.01,1e-6", *long, "trainer.accelerator=cpu", *search, "launcher.workers=1"
    )
    with running("sweep", *words) as process:
        wait_until(updates)
        [server] = children(process.pid)
        family = [server, *children(server)]
        os.kill(process.pid, 9)
    wait_until(lambda: not any(map(is_alive, family)), 60)

    good, bad = result_of("sweep", *words)["trials"]
    assert (good["state"], len(good["curve"]), bad["state"]) == ("complete", 10, "pruned")
    assert len(list(Path("runs/steps").glob("train-*"))) == 1
    assert max(updates()) < 200
