"""Reports from results that exist already."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from builders import command_line, write_lines
from scipy.stats import ttest_ind

import ablatory
from ablatory import InputError

SCORES = {2: [0.71, 0.705, 0.72], 6: [0.81, 0.79, 0.815]}
CLEAN = ["depth,seed,accuracy"] + [
    f"{depth},{seed},{x}" for depth, scores in SCORES.items() for seed, x in enumerate(scores, 1)
]


def report(lines, *words):
    write_lines("results.csv", lines)
    return ablatory.report("results.csv", *words)


def table(results):
    metrics = (row["metrics"][results["metric"]] for row in results["rows"])
    return {row["label"]: x["values"] for row, x in zip(results["rows"], metrics, strict=True)}


def test_seeds_get_welchs_test_and_the_folder_opens_alone():
    results = report(CLEAN)
    assert table(results) == {"depth=2": SCORES[2], "depth=6": SCORES[6]}
    expected = ttest_ind(*SCORES.values(), equal_var=False).pvalue
    assert results["rows"][1]["metrics"]["accuracy"]["p"] == pytest.approx(expected)
    Path("results.csv").unlink()
    assert ablatory.report(results["report"])["rows"] == results["rows"]


@pytest.mark.parametrize(
    "lines",
    [
        [x.replace(",", ";").replace(".", ",") for x in CLEAN],
        [x.replace(",", "\t") for x in CLEAN],
        [",".join(f'"{y.replace(".", ",")}"' for y in x.split(",")) for x in CLEAN],
        ["\ufeffResults by seed, May,,", ",,", *CLEAN[:4], "", CLEAN[0], *CLEAN[4:], ",,"],
        ["sep=,", "depth, Seed, accuracy,", *(f"{x.replace(',', ', ')},\r" for x in CLEAN[1:])],
        [f"{at - 1 if at else ''},{x}" for at, x in enumerate(CLEAN)],
        [f"{x},{f'out/{at}' if at else 'folder'}" for at, x in enumerate(CLEAN)],
        [CLEAN[0], CLEAN[1].replace("2,", "2.0,", 1), *CLEAN[2:]],
        [CLEAN[0], "\uff12,\uff11,\uff10.\uff17\uff11", *CLEAN[2:]],
        [*CLEAN, "Total,12,4.55"],
        [*CLEAN, "Average:,2,0.758"],
        [*CLEAN, "Mean,,0.758"],
    ],
)
def test_a_file_as_it_is_really_saved_gives_the_same_table(lines):
    assert table(report(lines)) == table(report(CLEAN))


@pytest.mark.parametrize(
    "cell", ["1,876.25", "1.876,25", "1 876,25", "1\u202f876,25", "1'876.25", "1,876.250"]
)
def test_marks_between_thousands_are_read(cell):
    assert table(report(["row;seed;loss", f"a;1;{cell}", "a;2;12 000"])) == {"a": [1876.25, 12000]}


def test_a_setting_with_a_comma_makes_no_score_a_thousand_times_larger():
    lines = ["seed,layers,bleu", '1,"6,6",27.351', '1,"12,1",26.903']
    with pytest.raises(ablatory.InputError, match=r"27\.351 may stand for decimals or thousands"):
        report(lines)
    more = ['2,"6,6",27.4', '2,"12,1",26.9']
    assert list(table(report([*lines, *more])).values()) == [[27.351, 27.4], [26.903, 26.9]]
    pairs = ["seed,layers,bleu", '1,"6,1",27.5', '2,"6,1",27.4', '1,"6,10",26.9', '2,"6,10",26.8']
    assert [x.strip("layers='\"") for x in table(report(pairs))] == ["6,1", "6,10"]
    rates = [line.replace("6,10", "0,2").replace("6,1", "0,1") for line in pairs]
    assert list(table(report(rates))) == ["layers=0.1", "layers=0.2"]


def test_scores_say_what_the_mark_in_another_column_is():
    lines = ["row;seed;steps;f1", "a;1;1.250;27,5", "a;2;1.500;26,5"]
    assert report(lines)["rows"][0]["metrics"]["steps"]["values"] == [1250, 1500]


def test_a_setting_called_mean_is_no_total():
    lines = ["pooling,seed,f1", "max,1,5", "first,1,7", "mean,1,6"]
    assert table(report(lines))["pooling=mean"] == [6]


@pytest.mark.parametrize(
    ("lines", "warning"),
    [
        (["a,1,5,1", "A.,2,6,2", "b,1,7,3"], "'a' in line 2 make different rows"),
        (["a,1,5,1 ± 2", "a,2,6,2 ± 1"], "'1 ± 2' is no number, so loss is left out"),
        (["a,1,5,1", "a,2,6,2", "Total,3,11,3"], "line 4 sums up the others"),
    ],
)
def test_what_may_be_a_slip_is_named(lines, warning):
    assert any(warning in each for each in report(["row,seed,f1,loss", *lines])["warnings"])


@pytest.mark.slow
def test_a_list_of_examples_gives_what_the_same_function_gives():
    code = [
        "import numpy as np",
        "def main(config):",
        "    right = np.random.default_rng([config['seed'], config['size']]).random(40)",
        "    return {'test': {'correct': (right < config['size'] / 10).astype(int)}}",
    ]
    write_lines("job.py", code)
    exec("\n".join(code), scope := {})
    lines = [
        f"{size},{seed},{at},{x}"
        for size in (4, 8)
        for seed in (1, 2, 3)
        for at, x in enumerate(scope["main"]({"seed": seed, "size": size})["test"]["correct"])
    ]
    np.random.default_rng(0).shuffle(rest := lines[1:])
    imported = report(["size,seed,example,correct", lines[0], *rest])
    run = ablatory.study("size=4,8", "seed=1,2,3", "logger=none", function="job.main")
    ours, theirs = (x["rows"][1]["metrics"]["correct"] for x in (imported, run))
    assert (ours["values"], ours["p"]) == (theirs["values"], pytest.approx(theirs["p"]))


def test_rows_with_other_examples_are_not_compared():
    lines = [
        f"{row},{seed},{at},{(at + seed) % 3}"
        for row, first in (("a", 0), ("b", 5))
        for seed in (1, 2)
        for at in range(first, first + 20)
    ]
    results = report(["row,seed,example,score", *lines])
    assert results["rows"][1]["metrics"]["score"]["p"] is None
    with pytest.raises(InputError, match=r"only seed 2 has example 0 \(line 21"):
        report(["row,seed,example,score", *lines[1:]])


@pytest.mark.parametrize(
    ("lines", "words", "expected"),
    [
        (  # equal scores are still seeds, and a weight is a setting
            ["loss_weight,seed,f1", "1,1,5", "1,2,5", "2,1,5", "2,2,6"],
            [],
            {"loss_weight=1": [5, 5], "loss_weight=2": [5, 6]},
        ),
        (  # each row has seeds of its own
            ["n,seed,f1", "1,1,5", "1,2,4", "2,3,7", "2,4,6"],
            [],
            {"n=1": [5, 4], "n=2": [7, 6]},
        ),
        (
            ["precision,seed,gain", "16,1,5", "16,2,4", "32,1,7", "32,2,6"],
            [],
            {"precision=16": [5, 4], "precision=32": [7, 6]},
        ),
        (
            [
                "a,b,seed,val_f1,test_f1",
                "x,1,1,1,5",
                "x,1,2,2,4",
                "y,1,2,3,7",
                "x,2,1,4,6",
                "x,2,2,5,8",
            ],
            [],
            {"a=x b=1": [5, 4], "a=y b=1": [7], "a=x b=2": [6, 8]},
        ),
        (
            ["Row,seed,f1,gain", "01,1,1,5", "01,2,2,4", "b,1,3,7", "b,2,4,NaN"],
            ["report.metric=Gain", "report.baseline=b"],
            {"b": [7], "01": [5, 4]},
        ),
        (
            ["n,host,seed,f1", "1,a,1,5", "1,a,2,4", "1,b,3,3", "1,b,4,2", "2,a,1,7", "2,a,2,6"],
            ["report.settings=[n]"],
            {"n=1": [5, 4, 3, 2], "n=2": [7, 6]},
        ),
    ],
)
def test_rows_are_grouped_by_the_settings_that_differ(lines, words, expected):
    assert table(report(lines, *words)) == expected


def test_a_direction_is_known_typed_or_left_open():
    lines = ["depth,seed,gain", *CLEAN[1:]]
    words = [[], ["report.maximize=[gain]"], ["report.minimize=[gain]"]]
    verdicts = [report(lines, *each)["answers"][1]["verdict"] for each in words]
    assert verdicts == ["higher", "better", "worse"]


def test_an_export_counts_only_the_runs_that_finished():
    lines = [f"run-{at},finished,today,{at}0,{x}" for at, x in enumerate(CLEAN[1:])]
    lines += ["a,crashed,today,1,2,1,0.1", "b,crashed,today,1,2,4,0.1", "c,running,today,1,6,4,0.2"]
    results = report([f"Name,State,Created,Runtime,{CLEAN[0]}", *lines])
    assert (table(results), list(results["signatures"])) == (table(report(CLEAN)), ["accuracy"])
    assert [[x["error"] for x in row["missing"]] for row in results["rows"]] == [
        ["it crashed"],
        [None],
    ]


@pytest.mark.parametrize(
    ("lines", "fault"),
    [
        ([], "no header with a column called seed"),
        (CLEAN[:1], "no results"),
        ([*CLEAN, "6,3,0.5"], "line 7 and line 8 both have depth=6, seed 3"),
        ([*CLEAN, "6,mean,0.8"], "line 8: the seed 'mean'"),
        ([*CLEAN, "6,4,0.8x"], "'0.8x' under accuracy is no number"),
        ([*CLEAN, "6,4,0,8"], "line 8 has 4 cells"),
        (["row;seed;f1", "a;1;1,250"], "decimals or thousands"),
        (["row,seed,f1,f1", "a,1,1,2"], "two columns called f1"),
        (["row,seed,note", "a,1,x"], "no column of scores"),
        (
            ["n,host,seed,f1", "1,a,1,5", "1,a,2,4", "1,b,3,3", "1,b,4,2", "2,a,1,7", "2,a,2,6"],
            "host may be a setting or not",
        ),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(lines, fault):
    with pytest.raises(InputError, match=fault):
        report(lines)
    assert not Path("reports").exists()


def node(number, state, config, summary):
    return {
        "id": str(number),
        "name": f"id{number}",
        "displayName": f"run-{number}",
        "state": state,
        "jobType": None,
        "sweepName": None,
        "user": {"name": "u", "username": "u"},
        "systemMetrics": "{}",
        "config": json.dumps({key: {"value": x} for key, x in config.items()}),
        "summaryMetrics": json.dumps(summary),
    }


class TwoRunsToAPage(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        variables, runs = request.get("variables") or {}, self.server.runs
        start = int(variables.get("cursor") or 0)
        edges = [{"node": x, "cursor": str(at)} for at, x in enumerate(runs, 1)][start : start + 2]
        page = {"edges": edges, "pageInfo": {"hasNextPage": start + 2 < len(runs)}}
        project = {"runCount": len(runs), "runs": page} if variables.get("project") == "p" else None
        viewer = {"id": "1", "entity": "e", "username": "u", "flags": "{}"}
        answer = json.dumps({"data": {"viewer": viewer, "project": project}}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


@pytest.mark.slow
def test_a_project_is_read_page_by_page_as_its_export_is(monkeypatch):
    runs = [
        ("finished", {"net": {"depth": depth}, "seed": seed, "out": f"{depth}/{seed}"}, x)
        for depth, scores in SCORES.items()
        for seed, x in enumerate(scores, 1)
    ]
    runs += [(state, {"net": {"depth": 6}, "seed": 4}, 0.1) for state in ("running", "crashed")]
    runs += [("finished", {"notes": "a table"}, 0.0)]
    with ThreadingHTTPServer(("127.0.0.1", 0), TwoRunsToAPage) as server:
        server.runs = [
            node(at, state, config | {"token": "hush"}, {"_step": at, "accuracy": x})
            for at, (state, config, x) in enumerate(runs)
        ]
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        done, lost = (command_line("report", f"wandb:e/{x}", "--json") for x in "pq")
        server.shutdown()
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout)
    assert table(results) == {"net.depth=2": SCORES[2], "net.depth=6": SCORES[6]}
    assert results["rows"][1]["missing"][0]["error"] == "it crashed"
    assert not any(b"hush" in x.read_bytes() for x in Path("reports").rglob("*.*") if x.is_file())
    assert (lost.returncode, "Could not find project" in lost.stdout + lost.stderr) == (2, True)
