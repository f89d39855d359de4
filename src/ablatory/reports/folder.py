"""A report's folder. It outlives the store, and holds no absolute path and no text but examples."""

import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from ablatory.analysis.documents import Summary
from ablatory.analysis.reporter import Reporter, reporter_of
from ablatory.analysis.summary import FORMAT, tabulate
from ablatory.analysis.table import Replicate, StudyTable
from ablatory.engine.result import Result
from ablatory.errors import InputError
from ablatory.files import Json, digest, file_sha256, read_json, write_json
from ablatory.notices import say, warnings_so_far
from ablatory.reports import plots, rendering
from ablatory.reports.formats import latex, spreadsheet
from ablatory.reports.outline import outline
from ablatory.reports.owned import OwnedFiles
from ablatory.reports.paths import relative, without_folders
from ablatory.reports.saved import Saved, SavedExamples

REPORTS = Path("reports")
RESULTS_FILE = "results.json"
EXAMPLES_FILE = "examples.json"
Steps = dict[str, list[str]]
NO_STEPS: Steps = {"ran": [], "reused": []}


class ReportFolder:
    def __init__(self, path: Path) -> None:
        self.path, self._owned = path, OwnedFiles(path)
        self.may_come: set[str] = set()
        """Runs that the study may yet add, so that an earlier report with them is no other's."""
        self._written: set[str] = set()

    @classmethod
    def named(cls, name: str) -> "ReportFolder":
        if not re.fullmatch(r"[^/\\\x00-\x1f]{1,200}", name) or name.startswith("."):
            raise InputError(f"'{name}' cannot name a report's folder; use no slash or leading dot")
        path = REPORTS / name
        existing = next(place for place in (path, *path.parents) if place.exists())
        if not existing.is_dir() or not os.access(existing, os.W_OK):
            raise InputError(f"the report cannot be written: {existing} is not a writable folder")
        return cls(path)

    @classmethod
    def find(cls, name: str | Path) -> "ReportFolder":
        for path in (Path(name), REPORTS / name):
            if (path / RESULTS_FILE).is_file():
                return cls(path)
        known = ", ".join(sorted(file.parent.name for file in REPORTS.glob(f"*/{RESULTS_FILE}")))
        raise InputError(
            f"no {RESULTS_FILE} in {name}"
            + f" or {REPORTS / name}" * (len(Path(name).parts) == 1)
            + (f"; the reports here are: {known}" if known else "")
        )

    def write(
        self, table: StudyTable, steps: Steps, examples: int | None = None, final: bool = True
    ) -> Summary:
        """Save the runs and render the report. Only a `final` one has figures and examples."""
        table = replace(table, notes=with_warnings(table.notes))
        replicates = [each for row in table.rows for each in row.replicates]
        if not self._written:
            self._keep_earlier(replicates, self.may_come)
        with self._owned.staging() as scratch:
            for each in replicates:
                if each.result and each.id not in self._written:
                    about = {"id": each.id, "config": each.config, "trainings": each.trainings}
                    each.result.save(scratch / "runs" / each.id, **about)
                    self._written.add(each.id)
        if final and self.may_come:
            self._keep_earlier(replicates, set())
        return self.render(table, steps, examples, final)

    def render(
        self, table: StudyTable, steps: Steps, examples: int | None = None, final: bool = True
    ) -> Summary:
        """With no count of `examples`, the folder keeps those that it has."""
        summary, reporter = tabulate(table), table.reporter
        count = examples if final else examples and None
        is_of_test = table.layout.split == "test"
        picked = reporter.pick_examples(table, count, self.examples()) if is_of_test else []
        results: Summary = {**summary, "report": relative(str(self.path)), "steps": steps}
        with self._owned.staging(remove=[EXAMPLES_FILE]) as scratch:
            if picked:
                write_json(scratch / EXAMPLES_FILE, {"format": FORMAT, "examples": picked})
            if not _holds(self.path / RESULTS_FILE, results):
                write_json(scratch / RESULTS_FILE, results)
        figures = plots.available(table.on_its_split(), summary) if final else {}
        curves = [x.curve for row in table.rows for x in row.results] if final else []
        sheets = spreadsheet.sheets(summary)
        texts = {f"{name}.csv": spreadsheet.render(sheet) for name, sheet in sheets.items()}
        texts["table.tex"] = latex.render(summary)
        for key in latex.unused(summary) if final else ():
            say(f"warning: report.latex has '{key}', which is no label or heading of table.tex")
        own = list(reporter.sections(summary, picked))
        inputs = {**summary, "own": repr(own), "curves": curves}
        rendering.render(self.path, inputs, outline(summary, figures, own), figures, texts)
        return results

    def read(self) -> tuple[StudyTable, Steps]:
        """Return what `write` was given."""
        file, results = self.path / RESULTS_FILE, read_results(self.path)
        try:
            saved = Saved.model_validate(results)
        except ValidationError as error:
            place = ".".join(map(str, (problem := error.errors()[0])["loc"]))
            raise InputError(f"{file} is damaged ({place}: {problem['msg']})") from None
        return saved.table(partial(self._read_replicate, reporter_of(saved.recipe))), saved.steps

    def examples(self) -> list[Json]:
        if not (file := self.path / EXAMPLES_FILE).exists():
            return []
        try:
            return [
                each.model_dump() for each in SavedExamples.model_validate(read_json(file)).examples
            ]
        except ValueError:
            say(f"{file} is damaged or is your own, and is not read")
            return []

    def result(self, run_id: str, reporter: Reporter) -> Result | None:
        stem = self._stem(run_id)
        return Result.load(stem, reporter.formulas) if stem.with_suffix(".json").exists() else None

    def _keep_earlier(self, replicates: list[Replicate], to_come: set[str]) -> None:
        """An earlier report of this name may be all that is left of runs that this one lacks,
        has yet to finish, or has made anew."""
        outputs = {each.id: each.result.outputs for each in replicates if each.result}
        earlier = {Path(name).stem for name in self._owned.names() if name.endswith(".npz")}
        earlier |= {x.stem for x in self.path.glob("runs/*.npz") if self._outputs_of(x.stem)}
        earlier -= to_come - outputs.keys()
        lost = {x for x in earlier if x not in outputs or outputs[x] != self._outputs_of(x)}
        if lost or self._is_foreign():
            set_aside(self.path)
            gone = lost - outputs.keys()
            self._owned.remove([f"runs/{x}.{suffix}" for x in gone for suffix in ("json", "npz")])

    def _outputs_of(self, run_id: str) -> str | None:
        with suppress(OSError, ValueError, KeyError, TypeError):
            return str(read_json(self._stem(run_id).with_suffix(".json"))["outputs"])
        return None

    def _is_foreign(self) -> bool:
        """Whether the results are a sweep's, damaged, or of a later format."""
        try:
            return "trials" in read_results(self.path)
        except InputError:
            return (self.path / RESULTS_FILE).exists()

    def _read_replicate(self, reporter: Reporter, run_id: str, seed: int | None) -> Replicate:
        result = Result.load(self._stem(run_id), reporter.formulas)
        about = read_json(self._stem(run_id).with_suffix(".json"))
        return Replicate(
            run_id, seed, about.get("config"), result, trainings=about.get("trainings", ())
        )

    def _stem(self, run_id: str) -> Path:
        return self.path / "runs" / run_id


def with_warnings(notes: Iterable[str]) -> list[str]:
    """Return a report's notes with all that its command has warned of."""
    return list(dict.fromkeys(map(without_folders, [*warnings_so_far(), *notes])))


def read_results(folder: Path) -> Json:
    file = folder / RESULTS_FILE
    try:
        results: Json = read_json(file)
        if results["format"] > FORMAT:
            raise InputError(f"{file} was written by a later version; upgrade ablatory")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{file} is damaged, or is not a report's results ({error!r})") from None
    return results


def _holds(file: Path, results: Summary) -> bool:
    """Whether the file has those results, wherever the folder was reached from."""
    with suppress(OSError, ValueError, TypeError):
        return bool(read_json(file) | {"report": None} == {**results, "report": None})
    return False


def is_sweep(folder: Path) -> bool:
    try:
        return "trials" in read_results(folder)
    except InputError:
        return False


def set_aside(folder: Path) -> None:
    """Copy a report that is about to be written over."""
    contents = _contents(folder)
    aside = folder.with_name(f"{folder.name}--earlier-{contents[:8]}")
    while aside.exists() and _contents(aside) != contents:  # the user has edited that copy
        aside = aside.with_name(f"{aside.name}+")
    if not aside.exists():
        shutil.copytree(folder, aside, ignore_dangling_symlinks=True)
    say(f"{folder} held other results; that report is now in {aside}")


def _contents(folder: Path) -> str:
    return digest(sorted(file_sha256(file) for file in folder.rglob("*") if file.is_file()))
