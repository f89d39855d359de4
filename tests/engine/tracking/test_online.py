"""W&B's online path, against a stand-in for its server on loopback."""

import gzip
import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from builders import toy

import ablatory

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("inline")]


class Server(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = json.loads(gzip.decompress(body) if body[:2] == b"\x1f\x8b" else body)
        self.server.requests.append(request)
        variables, url = request.get("variables") or {}, os.environ["WANDB_BASE_URL"]
        project = {"name": "p", "entity": {"name": "e"}, "artifactType": None, "artifact": None}
        files = [{"name": name, "uploadUrl": url} for name in variables.get("files", [])]
        artifact = {"id": "1", "state": "COMMITTED", "artifactSequence": {"latestArtifact": None}}
        data = {
            "viewer": {"id": "1", "entity": "e", "flags": "{}"},
            "project": project,
            "upsertBucket": {
                "bucket": {"id": "1", "name": variables.get("name"), "project": project}
            },
            "createRunFiles": {"runID": "1", "uploadHeaders": [], "files": files},
            "createArtifact": {"artifact": artifact},
        }
        data["model"] = {"bucket": self.server.earlier}
        if "upsertBucket" in request.get("query", "") and self.server.deleted.fullmatch(
            variables.get("name") or "-"
        ):
            gone = {"errors": [{"message": "run was previously created and deleted"}]}
            return self.answer(json.dumps(gone).encode(), 409)
        return self.answer(json.dumps({"data": data}).encode())

    def do_PUT(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(b"")

    def answer(self, answer, status=None):
        self.send_response(status or self.server.status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Server) as server:
        server.requests, server.status = [], 200
        server.earlier, server.deleted = None, re.compile("")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


def lines(server, kind):
    files = [file for x in server.requests for file in x.get("files", {}).items()]
    return [json.loads(line) for name, x in files if kind in name for line in x["content"]]


def test_a_logged_in_user_gets_the_run_online(server):
    run = ablatory.study(*toy("logger=wandb", "study.name=mine"))["rows"][0]["runs"][0]
    variables = [request.get("variables") or {} for request in server.requests]
    assert any(x.get("groupName") == "mine" and x["name"].startswith(run) for x in variables)
    points = lines(server, "history")
    assert [point["update"] for point in points if "update" in point] == [1, 2, 3, 4, 5, 6]
    assert len(list(Path("runs/wandb/sent").glob("*.online*"))) == 2  # the run and the report


@pytest.mark.parametrize("status", [401, 429, 503], ids=["refusal", "rate limit", "outage"])
def test_a_server_in_trouble_costs_no_run(status, server, capsys, monkeypatch):
    server.status = status
    monkeypatch.setenv("WANDB_INIT_TIMEOUT", "2")
    assert ablatory.train(*toy("logger=wandb"))["status"] == "done"
    assert "W&B did not get everything" in capsys.readouterr().err
    [kept] = Path("runs/wandb").glob("offline-run-*/*.wandb")
    assert b"test/chrf" in kept.read_bytes()


def sent(server):
    return [x["variables"] for x in server.requests if "upsertBucket" in x.get("query", "")]


def test_long_names_are_cut_to_what_the_server_takes(server):
    ablatory.study(*toy("logger=wandb", f"study.name={'n' * 140}"))
    names = {x.get(key) for x in sent(server) for key in ("groupName", "displayName")} - {None}
    assert (len(names), max(map(len, names))) == (3, 128)
    with pytest.raises(ablatory.InputError, match=r"logger\.entity"):
        ablatory.train(*toy("logger=wandb", "logger.project=lab/mt"))


def test_a_deleted_run_gets_a_new_id_and_stays_online(server, monkeypatch, capsys):
    server.deleted = re.compile(r"r\w+-\w{8}")
    monkeypatch.setenv("WANDB_INIT_TIMEOUT", "5")
    ablatory.train(*toy("logger=wandb"))
    assert "W&B did not get everything" not in capsys.readouterr().err
    assert len({x.get("name") for x in sent(server)} - {None}) == 2


def test_a_resumed_run_no_longer_says_that_it_was_stopped(server):
    server.earlier = {
        "id": "1",
        "summaryMetrics": json.dumps({"error": "interrupted", "pruned": "at 3", "_step": 3}),
        "historyTail": json.dumps([json.dumps({"_step": 3})]),
        "tags": ["pruned", "mine"],
        "wandbConfig": '{"t": 1}',
        "historyLineCount": 3,
        "eventsLineCount": 0,
        "logLineCount": 0,
        "eventsTail": "[]",
        "config": "{}",
    }
    ablatory.train(*toy("logger=wandb"))
    assert [point["update"] for point in lines(server, "history") if "update" in point] == [4, 5, 6]
    assert {"error", "pruned", "test/chrf"} & lines(server, "summary")[-1].keys() == {"test/chrf"}
    assert [x["tags"] for x in sent(server) if x.get("tags") is not None][-1] == ["mine"]


def test_doctor_contacts_the_server_only_when_told_to(server):
    assert (ablatory.doctor()["wandb"]["mode"], server.requests) == ("online", [])
    assert ablatory.doctor(connect=True)["wandb"]["entity"] == "e"
    server.status = 401
    assert "wandb login" in ablatory.doctor(connect=True)["problems"][-1]
