"""A sweep's folder. Like a study's, it outlives the store."""

import shlex
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import cast

from ablatory.analysis.documents import SweepSummary
from ablatory.analysis.sweep import assessed
from ablatory.errors import InputError
from ablatory.files import write_json
from ablatory.reports import rendering
from ablatory.reports.folder import RESULTS_FILE, ReportFolder, read_results, set_aside
from ablatory.reports.formats import spreadsheet
from ablatory.reports.owned import OwnedFiles
from ablatory.reports.paths import relative
from ablatory.reports.sweep import plots
from ablatory.reports.sweep.page import outline, trial_sheet


class SweepFolder:
    def __init__(self, path: Path, flags: Sequence[str] = ()) -> None:
        """`flags` end each trial's command."""
        self.path, self.flags = path, flags
        self._is_ours = False

    def read(self) -> SweepSummary:
        results = read_results(self.path)
        if "trials" not in results:
            raise InputError(f"{self.path} is not the report of a sweep")
        return cast(SweepSummary, results)

    def write(self, results: SweepSummary, figures: bool = True) -> SweepSummary:
        if not self._is_ours and (self.path / RESULTS_FILE).exists():
            self._set_aside_unless_within(results)
        self._is_ours = True
        for trial in (*results["trials"], *filter(None, [results["best"]])):
            words = ["ablatory", "train", *(trial["overrides"] or []), *self.flags]
            trial["command"] = shlex.join(words) if trial["run"] else None
        return self.render(results, figures)

    def render_again(self) -> SweepSummary:
        if (self.path / "confirmed" / RESULTS_FILE).exists():
            table = ReportFolder(self.path / "confirmed")
            table.render(*table.read())
        try:
            return self.render(assessed(self.read()))
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{self.path / RESULTS_FILE} is damaged ({error!r})") from None

    def render(self, results: SweepSummary, figures: bool = True) -> SweepSummary:
        """Figures take a second, so a report of a sweep that is under way has none."""
        results = {**results, "report": relative(str(self.path))}
        wanted = plots.available(results) if figures else {}
        drawings = {name: partial(draw, results) for name, draw in wanted.items()}
        texts = {"trials.csv": spreadsheet.render(trial_sheet(results))}
        inputs = {**results, "report": None, "steps": None}
        page = list(outline(results, wanted))  # a damaged file fails here, before it is replaced
        with OwnedFiles(self.path).staging() as scratch:
            write_json(scratch / RESULTS_FILE, results)
        rendering.render(self.path, inputs, page, drawings, texts)
        return results

    def _set_aside_unless_within(self, results: SweepSummary) -> None:
        def decided(found: SweepSummary) -> set[tuple[int, str | None]]:
            return {(x["number"], x["run"]) for x in found["trials"] if x["state"] == "complete"}

        try:
            within = decided(self.read()) <= decided(results)
        except (InputError, KeyError):
            within = False
        if not within:
            set_aside(self.path)
