"""W&B's online path, against a stand-in for its server on loopback."""

import gzip
import json
import os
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
            "viewer": {"entity": "e", "flags": "{}"},
            "project": project,
            "upsertBucket": {
                "bucket": {"id": "1", "name": variables.get("name"), "project": project}
            },
            "createRunFiles": {"runID": "1", "uploadHeaders": [], "files": files},
            "createArtifact": {"artifact": artifact},
        }
        self.answer(json.dumps({"data": data}).encode())

    def do_PUT(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(b"")

    def answer(self, answer):
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Server) as server:
        server.requests, server.status = [], 200
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


def test_a_logged_in_user_gets_the_run_online(server):
    run = ablatory.study(*toy("logger=wandb", "study.name=mine"))["rows"][0]["runs"][0]
    variables = [request.get("variables") or {} for request in server.requests]
    assert any(x.get("groupName") == "mine" and x["name"].startswith(run) for x in variables)
    histories = [x["files"].get("wandb-history.jsonl") for x in server.requests if "files" in x]
    points = [json.loads(line) for each in filter(None, histories) for line in each["content"]]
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
