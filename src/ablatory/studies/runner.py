"""Plans a study's runs, has them made, and keeps its report up to date."""

import shlex
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from ablatory.analysis.documents import SCREENING, SPLIT_NAMES, Speed, Summary
from ablatory.analysis.table import Replicate, Row, StudyTable
from ablatory.config.overrides import Override
from ablatory.engine.planner import Run
from ablatory.engine.result import Result
from ablatory.engine.scheduler import RunScheduler
from ablatory.errors import InputError, unknown
from ablatory.files import Json
from ablatory.notices import counted, warn
from ablatory.reports.folder import ReportFolder
from ablatory.reports.formats.spreadsheet import sheets
from ablatory.reports.paths import without_folders
from ablatory.reports.requests import find_contrasts, find_quoted, in_groups
from ablatory.studies.design import Study
from ablatory.studies.matching import count_parameters
from ablatory.studies.more_runs import LowerRates, lacking_a_spread, more_seeds, seeds_wanted
from ablatory.studies.naming import portable_config, reproducing
from ablatory.studies.preflight import check_design, steps_of
from ablatory.studies.recipe import Recipe
from ablatory.studies.variants import Variant


class StudyRunner:
    def __init__(
        self,
        study: Study,
        recipe: Recipe,
        fresh: bool,
        folder: ReportFolder | None = None,
        command: str | None = None,
    ) -> None:
        """A study that is a part of something else has its `folder` and `command`."""
        self.study, self.flags = study, recipe.command_flags
        self.folder = folder or ReportFolder.named(study.name)
        self.command = command or self._command(study.words)
        self.recipe, self.options = recipe, study.options
        self.runs = [self._plan(variant, study.seeds or [None]) for variant in study.variants]
        self._keep_comparable()
        self.earlier = ReportFolder.find(study.reuse).read()[0] if study.reuse else None
        self.speeds = self._earlier_speeds() if self.options.speed else {}
        self.untrained: list[Row] = []
        self.metric = recipe.leading_metric(self.runs[0][0].config, self.options.metric)
        check_design(study, self.runs, recipe, self.metric)
        self.spare = self._spare_runs()
        self.folder.may_come = {run.id for runs in self.spare for run in runs}
        names = self._names(self.runs)
        borrowed = self._borrow(names)
        own = [run for run in names if run.id not in borrowed]
        lacks_speeds = self.options.speed and len(self.speeds) < len(self.runs)
        self.to_time = lacks_speeds or (self.options.speed and (fresh or not study.reuse))
        """A reused report keeps its speeds, if it has them all."""
        firsts = (next((run for run in row if run in own), None) for row in self.runs)
        to_load = list(filter(None, firsts)) if lacks_speeds else []
        self.scheduler = RunScheduler(recipe, list(names), study.name, fresh, to_load=to_load)
        self.scheduler.add(names, borrowed)
        self._check_reuse(list(names))
        self.added: set[str] = set()
        """The ids of the runs that the first seeds' spread asked for."""
        self.lower_rates = LowerRates(self.scheduler, recipe.reporter.rate or "", self.earlier)
        metrics = [name for runs in self.runs for name in recipe.metrics(runs[0].config) or ()]
        columns = [variant.column for variant in study.variants if variant.column]
        self.quoted = find_quoted(self.options.quoted, columns, metrics)
        if self.options.contrasts or self.options.groups:
            self._add_untrained()
            self._table()  # refuses those that name no row

    def preview(self) -> Json:
        sizes = {
            label: count_parameters(runs[0], self.study, self.recipe)
            for label, runs in zip(self._labels, self.runs, strict=True)
        }
        rows = [
            {"label": row.label, "overrides": row.overrides, "runs": [x.id for x in row.replicates]}
            | {"parameters": sizes.get(row.label), "matched": row.matched}
            for row in self._table().rows
        ]
        named = {"name": self.study.name, "report": str(self.folder.path), "rows": rows}
        preview: Json = self.scheduler.preview() | named
        preview["borrowed"] = list(self.scheduler.borrowed)
        if more := sum(map(len, self.spare)):
            preview["warnings"].append(f"study.half_width may add up to {more} runs to this plan.")
        return preview

    def run(self) -> Summary:
        scheduler = self.scheduler
        self._add_untrained()
        with closing(scheduler.tracker):
            with scheduler.working():
                scheduler.run(on_end=self._write_partial_report)
                if self.options.half_width:
                    self._add_seeds(self.options.half_width)
                by_label = dict(zip(self._labels, self.runs, strict=True))
                self.lower_rates.add(self._table(), by_label, self.study.shared)
                scheduler.run()
            if self.to_time:
                self._write_partial_report()
                self._time_rows()
            results = self.folder.write(self._table(), scheduler.steps(), self.study.examples)
            scheduler.tracker.tables(self.study.name, sheets(results))
        return results

    @property
    def _labels(self) -> list[str]:
        return [variant.label for variant in self.study.variants]

    def _keep_comparable(self) -> None:
        variants = list(self.study.variants)
        for place, more in enumerate(self.recipe.keep_comparable([runs[0] for runs in self.runs])):
            if more:
                variants[place] = replace(
                    variants[place], overrides=[*variants[place].overrides, *more]
                )
                self.runs[place] = self._plan(variants[place], self.study.seeds or [None])
        self.study = replace(self.study, variants=variants)

    def _names(self, runs: Sequence[Sequence[Run]]) -> dict[Run, str]:
        """Name the runs seed by seed, so that a partial table has every row in it."""
        return {
            run: variant.label + f", seed {run.config.seed}" * (not run.is_fixed)
            for same_seed in zip_longest(*runs)
            for variant, run in zip(self.study.variants, same_seed, strict=True)
            if run
        }

    def _spare_runs(self) -> list[list[Run]]:
        """Plan for each row the runs that it may get while its intervals are too wide."""
        if self.options.half_width is None:
            return [[] for _ in self.runs]
        if len({variant.line for variant in self.study.variants}) < 2:
            raise InputError("study.half_width is that of a difference, so it needs two rows")
        first = [run.config.seed for run in max(self.runs, key=len)]
        seeds = more_seeds(first, self.options.max_seeds)
        planned = (self._plan(variant, seeds) for variant in self.study.variants)
        return [[run for run in runs if not run.is_fixed] for runs in planned]

    def _add_seeds(self, half_width: float) -> None:
        """Give each row two finished seeds, and then as many as their spread asks for."""
        while self._run_spares(dict.fromkeys(lacking_a_spread(self._table().on_its_split()), 1)):
            pass
        wanted = seeds_wanted(self._table().on_its_split(), half_width, self.options.max_seeds)
        rows = zip(self._labels, self.runs, strict=True)
        self._run_spares({label: wanted[label] - len(runs) for label, runs in rows}, are_added=True)

    def _run_spares(self, counts: dict[str, int], are_added: bool = False) -> bool:
        """Make that many more runs of each row, and say whether any was left to make."""
        taken = []
        for label, runs, spare in zip(self._labels, self.runs, self.spare, strict=True):
            taken.append(more := spare[: max(0, counts.get(label, 0))])
            del spare[: len(more)]
            runs += more
        if names := self._names(taken):
            self.added |= {run.id for run in names if are_added}
            self.scheduler.add(names, self._borrow(names))
            self._write_partial_report()
            self.scheduler.run(on_end=self._write_partial_report)
        return bool(names)

    def _add_untrained(self) -> None:
        pairs = list(zip(self.study.variants, self.runs, strict=True))
        baselines = {variant.column: runs[0] for variant, runs in reversed(pairs)}
        rows = (self.recipe.untrained_row(run, column) for column, run in baselines.items())
        self.untrained = self.untrained or list(filter(None, rows))

    def _earlier_speeds(self) -> dict[str, Speed]:
        """Return the speeds in the reused or rewritten report, for rows of the same runs."""
        if (table := self.earlier or _read(self.folder.path)) is None:
            return {}
        timed = {row.replicates[0].id: row.speed for row in table.rows if row.speed}
        return {
            variant.label: timed[run.id]
            for variant, runs in zip(self.study.variants, self.runs, strict=True)
            for run in runs
            if run.id in timed and timed[run.id]["batch_1_ms"]
        }

    def _time_rows(self) -> None:
        """Time each row's first run that has weights, now that nothing else is training."""
        recipe, made = self.recipe, self.scheduler.results.keys() - self.scheduler.borrowed.keys()
        at_hand = {run_id for run_id in made if recipe.Stored(recipe.store, run_id).has_weights}
        timed = {
            label: run
            for label, runs in zip(self._labels, self.runs, strict=True)
            for run in [each for each in runs if each.id in at_hand][:1]
        }
        # Times compare only within one sitting, so a few new ones must not displace a whole set.
        if timed and timed.keys() >= self.speeds.keys():
            self.speeds = dict(zip(timed, recipe.time(list(timed.values()), "test"), strict=True))
        finished = [row.label for row in self._table().rows if row.runs]
        if untimed := [label for label in finished if label not in self.speeds]:
            warn(
                f"Not timed: {', '.join(map(repr, untimed))}. Rows are timed together, and each "
                "needs a run whose weights are in the store."
            )

    def _check_reuse(self, runs: Sequence[Run]) -> None:
        """Warn if the reused report has none of the runs, or a model of it must train again."""
        if self.earlier is None:
            return
        held = [x for row in self.earlier.rows for x in row.replicates if x.result]
        if {x.id for x in held}.isdisjoint(run.id for run in runs) and not self.study.tune:
            warn(f"{self.study.reuse} has none of this study's runs; its settings or data differ.")
        lent = {x for run in runs if run.id in self.scheduler.borrowed for x in run.trainings}
        own = {x for run in runs if run.id not in self.scheduler.borrowed for x in run.trainings}
        if again := [x for x in lent & own if self.recipe.store.record(x) is None]:
            warn(
                f"{counted(len(again), 'model')} of {self.study.reuse} must train again, since a "
                "report keeps no weights. On other hardware, the new runs then rest on other "
                "weights than the reused ones."
            )

    def _plan(self, variant: Variant, seeds: Sequence[int | None]) -> list[Run]:
        if self.options.design == SCREENING and seeds:
            seeds = self.study.seeds_of(variant, self.study.seeds or [])
        chosen = [[] if seed is None else [Override("seed", seed)] for seed in seeds]
        try:
            runs = [
                self.recipe.plan_run([*variant.overrides, *x], self.study.shared) for x in chosen
            ]
        except InputError as error:
            if variant is self.study.variants[0]:
                raise
            raise InputError(f"row '{variant.label}': {error}") from None
        return runs[:1] if runs and runs[0].is_fixed else runs

    def _borrow(self, runs: Iterable[Run]) -> dict[str, Result]:
        if self.study.reuse is None:
            return {}
        earlier, store = ReportFolder.find(self.study.reuse), self.recipe.store
        return {
            run.id: result
            for run in runs
            if store.record(run.steps[-1].id) is None
            and (result := earlier.result(run.id, self.recipe.reporter))
        }

    def _write_partial_report(self) -> None:
        """Write the report without its figures, unless the study has nothing to make."""
        if (states := self.scheduler.states).made or states.failed or states.unmade():
            self.folder.write(
                self._table(), self.scheduler.steps(), self.study.examples, final=False
            )

    def _table(self) -> StudyTable:
        study, options = self.study, self.options
        rows = [self._row(*each) for each in zip(study.variants, self.runs, strict=True)]
        columns = list(dict.fromkeys(row.column for row in rows))
        rows = sorted(rows + self.untrained, key=lambda row: columns.index(row.column))
        contrasts = find_contrasts([*steps_of(study), *options.contrasts], rows)
        rows = in_groups(options.groups, rows)
        return StudyTable(
            study.name,
            options.question,
            self._leading(rows),
            rows,
            self.command,
            lengths=sorted(set(options.lengths)),
            contrasts=contrasts,
            quoted=self.quoted,
            half_width=options.half_width,
            notes=self.scheduler.notes,
            recipe=self.recipe.name,
            own_reporter=self.recipe.reporter,
            directions=options.directions,
            design=options.design,
            margin=options.margin,
            layout=study.layout,
        )

    def _leading(self, rows: Sequence[Row]) -> str:
        """Return the leading metric, which only the results may tell."""
        results = [result for row in rows for result in row.runs]
        is_of_test = self.study.layout.split == "test"
        measured = [name for x in results for name in (x.measurements if is_of_test else x.valid)]
        if results and not measured and is_of_test:
            raise InputError("a table compares test scores, and the result has none under `test`")
        if not self.recipe.metrics(self.runs[0][0].config) and results:
            for name in filter(None, [self.metric, *self.options.directions]):
                if (
                    name not in {*measured, *results[0].valid}
                    or name == self.metric not in measured
                ):
                    raise unknown(
                        f"{SPLIT_NAMES[self.study.layout.split]} metric", name, set(measured)
                    )
        return self.metric or next(iter(measured), "score")

    def _row(self, variant: Variant, runs: list[Run]) -> Row:
        overrides = reproducing(each for each in runs[0].overrides if each.key != "seed")
        seeds = ",".join(str(run.config.seed) for run in runs)
        command = self._command([*overrides, f"seed={seeds}"])
        return Row(
            variant.label,
            list(map(self._replicate, runs)),
            overrides,
            command,
            self.speeds.get(variant.label),
            variant.tuned,
            variant.column,
            variant.line,
            variant.levels,
            self.lower_rates.of(variant.label, runs),
            matched=str(variant.matched) if variant.matched else None,
        )

    def _replicate(self, run: Run) -> Replicate:
        failure = self.scheduler.failures.get(run.id)
        result = self.scheduler.results.get(run.id)
        is_stored = run.id not in self.scheduler.borrowed
        return Replicate(
            run.id,
            None if run.is_fixed else run.config.seed,
            portable_config(run.config),
            result,
            without_folders(failure["reason"]) if failure else None,
            self.recipe.text_of(run, result) if result and is_stored else None,
            run.trainings,
            run.id in self.added,
        )

    def _command(self, words: Sequence[str]) -> str:
        return shlex.join(["ablatory", "study", *words, *self.flags])


def _read(report: Path) -> StudyTable | None:
    try:
        return ReportFolder.find(report).read()[0]
    except InputError:
        return None
