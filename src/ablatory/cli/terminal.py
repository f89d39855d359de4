"""Results as a person reads them."""

import textwrap

from ablatory.cli.console import print_line, print_table, print_warnings
from ablatory.files import Json
from ablatory.launch.display import duration
from ablatory.reporting import cells, tables


def results(report: Json) -> None:
    print_line(report["question"] or report["name"], "bold")
    for answer in report["answers"]:
        print_line(": ".join(filter(None, [answer["column"], answer["text"]])))
    overview = tables.overview(report)
    print_table(overview, numbers=range(1, len(overview[0]) - (overview[0][-1] == tables.TUNED)))
    print_line(tables.legend(report), "dim")
    if tables.timed(report):
        print_table(tables.speed(report))
        print_line(tables.speed_legend(report), "dim")
    for signature in tables.signatures(report, report["signatures"]):
        print_line(signature, "dim")
    print_warnings(report["warnings"])
    print_line(f"Report: {report['report']}/report.md, with report.html and table.tex beside it")


def sweep(report: Json) -> None:
    from ablatory.reporting.sweep import cells as sweep_cells  # it brings Hydra's parser

    print_line(report["question"] or report["name"], "bold")
    print_line(sweep_cells.summary(report))
    if report["best"]:
        print_table(sweep_cells.trial_table(report, sweep_cells.leaders(report, 5), states=False))
        print_line(f"Best: {report['best']['command']}")
    if report["confirmed"]:
        print_line(sweep_cells.confirmation(report))
    print_warnings(report["warnings"])
    print_line(f"Report: {report['report']}/report.md")


def run(described: Json) -> None:
    print_line(f"{described['id']}: {described['status']}", "bold")
    if described["status"] == "done":
        names = [*described["signatures"], "loss"]
        scores = [
            [split, *(cells.number(described[split].get(name)) for name in names)]
            for split in ("valid", "test")
        ]
        print_table([["Split", *map(cells.title, names)], *scores])
        training = described["train"]
        print_line(
            f"{training['parameters']:,} parameters; {training['updates']:,} updates in "
            f"{training['seconds']:.0f} s ({training['target_tokens'] / training['seconds']:,.0f} "
            f"target tokens/s); weights from update {', '.join(map(str, training['checkpoints']))}"
        )
        for name, signature in described["signatures"].items():
            print_line(f"{name}: {signature}", "dim")
        if not described["has_weights"]:
            print_line(
                "The weights have been removed; the command, with --weights, trains them again."
            )
    print_warnings(described.get("warnings", []))
    print_line(f"Command: {described['command']}")
    for key, title in (("error", "Error"), ("log", "Log"), ("hypotheses", "Test outputs")):
        if described[key]:
            print_line(f"{title}: {described[key]}")


def plan(preview: Json) -> None:
    lines = [
        [x["action"], x["step"], x["for"], _duration(x.get("seconds")), x.get("why", "")]
        for x in preview["plan"]
    ]
    print_table([["Action", "Step", "For", "Time", "Why not reused"], *lines], numbers=[3])
    print_warnings(preview["warnings"])
    print_line("{} steps would run, and {} be reused.".format(*map(len, preview["steps"].values())))
    if borrowed := preview.get("borrowed"):
        print_line(f"Runs that would come whole from the reused report: {len(borrowed)}.")
    if (estimate := preview["estimate"])["seconds"]:
        unknown = f", and {estimate['unknown']} steps like none of them" * bool(estimate["unknown"])
        print_line(
            f"Going by the most alike earlier steps: roughly {_duration(estimate['seconds'])} with "
            f"{estimate['workers']} at a time, and {estimate['bytes'] / 1e6:,.1f} MB{unknown}."
        )
    elif estimate["unknown"]:
        print_line("The store has no earlier steps to estimate time and disk from.")


def checks(result: Json) -> None:
    for each in result["checks"]:
        print_line(
            f"{'ok' if each['passed'] else 'FAILED'}: {each['name']}",
            "" if each["passed"] else "red",
        )
        if each["error"]:
            print_line(textwrap.indent(each["error"].strip(), "    "))


def runs(listing: Json) -> None:
    if not listing["runs"]:
        print_line("The store has no runs yet.")
        return
    # Plain lines, which grep can read. Laying out a table would take a millisecond a run.
    lines = [["Run", "Status", "Metric", "Valid", "Test", "Overrides"]]
    for each in listing["runs"]:
        metric = next(iter(each["config"]["metrics"]))
        scores = (cells.number(each[split].get(metric)) for split in ("valid", "test"))
        lines.append([each["id"], each["status"], metric, *scores, " ".join(each["overrides"])])
    print("\n".join("{:17}  {:10}  {:11}  {:>6}  {:>6}  {}".format(*x).rstrip() for x in lines))


def diff(difference: Json) -> None:
    lines = [
        [f"{part}.{key}".removeprefix("config."), *map(_value, pair)]
        for part, pairs in difference.items()
        if part != "runs"
        for key, pair in pairs.items()
    ]
    print_table([["Key", *difference["runs"]], *lines])


def logs(found: Json) -> None:
    written = [log for log in found["logs"] if log["text"].strip()]
    for log in written:
        print_line(f"{log['step']}: {log['file']}", "bold")
        print_line(log["text"].rstrip())
    if not written:
        print_line(f"The steps of {found['id']} have printed nothing.")


def cancelled(result: Json) -> None:
    verb = "Would cancel" if result["dry_run"] else "Cancelled"
    print_line(f"{verb}: {', '.join(result['cancelled']) or 'nothing, as no step is under way'}.")


def _duration(seconds: float | None) -> str:
    return "" if seconds is None else duration(max(1, seconds))


def _value(value: object) -> str:
    return (
        cells.NOTHING if value is None else f"{value:.5g}" if type(value) is float else str(value)
    )
