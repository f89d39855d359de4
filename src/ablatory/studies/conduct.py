"""Plans a study's runs, has them made, and keeps its report up to date."""

import shlex
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from pathlib import Path

from ablatory.config.budget import AUTO, DROPOUT, EPOCHS
from ablatory.config.idle import refuse_idle_factors
from ablatory.config.overrides import Override
from ablatory.errors import InputError, unknown
from ablatory.files import Json
from ablatory.launch.launcher import time_runs
from ablatory.pipeline.catalog import StoredRun
from ablatory.pipeline.loading import LoadedRun
from ablatory.pipeline.planner import Planner, Run
from ablatory.pipeline.record import Record
from ablatory.reporting.folder import ReportFolder
from ablatory.reporting.formats.spreadsheet import sheets
from ablatory.reporting.layout import Layout, Replicate, Row
from ablatory.reporting.paths import without_folders
from ablatory.reporting.requests import find_contrasts, find_quoted
from ablatory.studies.design import Study
from ablatory.studies.execution import Execution
from ablatory.studies.lead import lead_row
from ablatory.studies.lower_rates import LowerRates
from ablatory.studies.metric_names import respelt
from ablatory.studies.naming import config_flags, portable_config, reproducing
from ablatory.studies.rows import Variant, varied_keys
from ablatory.studies.seeding import lacking_a_spread, more_seeds, seeds_wanted
from ablatory.studies.texts import Texts


class Conductor:
    def __init__(
        self,
        study: Study,
        planner: Planner,
        config_dirs: Sequence[str],
        fresh: bool,
        folder: ReportFolder | None = None,
        command: str | None = None,
    ) -> None:
        """A study that is a part of something else has its `folder` and `command`."""
        self.study, self.flags = study, config_flags(config_dirs)
        self.folder = folder or ReportFolder.named(study.name)
        self.command = command or self._command(study.words)
        self.planner, self.options = planner, study.options
        self.runs = [self._plan(variant, study.seeds or [None]) for variant in study.variants]
        self._share_dropout()
        refuse_idle_factors(varied_keys(study.variants), [runs[0].config for runs in self.runs])
        self.speeds = self._earlier_speeds() if self.options.speed else {}
        self.untrained: list[Row] = []
        self.metric = self._leading_metric()
        self.texts = Texts(planner)
        self.spare = self._spare_runs()
        self.folder.may_come = {run.id for runs in self.spare for run in runs}
        names = self._names(self.runs)
        borrowed = self._borrow(names)
        own = [run for run in names if run.id not in borrowed]
        to_time = self.options.speed and len(self.speeds) < len(self.runs)
        to_load = [next((x for x in row if x in own), row[0]) for row in self.runs if to_time]
        self.execution = Execution(planner, own or list(names), study.name, fresh, to_load=to_load)
        self.execution.add(names, borrowed)
        self.added: set[str] = set()
        """The ids of the runs that the first seeds' spread asked for."""
        self.lower_rates = LowerRates(self.execution, _read(study.reuse) if study.reuse else None)
        metrics = dict.fromkeys(name for runs in self.runs for name in runs[0].config.metrics)
        columns = [variant.column for variant in study.variants if variant.column]
        self.quoted = find_quoted(self.options.quoted, columns, metrics)
        if self.options.contrasts:
            self._add_untrained()
            self._layout()  # refuses those that name no row

    def preview(self) -> Json:
        rows = [
            {"label": row.label, "overrides": row.overrides, "runs": [x.id for x in row.replicates]}
            for row in self._layout().rows
        ]
        named = {"name": self.study.name, "report": str(self.folder.path), "rows": rows}
        preview: Json = self.execution.preview() | named
        preview["borrowed"] = list(self.execution.borrowed)
        if more := sum(map(len, self.spare)):
            preview["warnings"].append(f"study.half_width may add up to {more} runs to this plan.")
        return preview

    def conduct(self) -> Json:
        execution = self.execution
        self._add_untrained()
        with closing(execution.tracker):
            with execution.working():
                execution.run(on_end=self._write_news)
                if self.options.half_width:
                    self._add_seeds(self.options.half_width)
                by_label = dict(zip(self._labels, self.runs, strict=True))
                self.lower_rates.add(self._layout(), by_label, self.study.shared)
                execution.run()
            if self.options.speed:
                self._write_news()
                self._time_rows()
            results = self.folder.write(self._layout(), execution.steps(), self.study.examples)
            execution.tracker.tables(self.study.name, sheets(results))
        return results

    @property
    def _labels(self) -> list[str]:
        return [variant.label for variant in self.study.variants]

    def _share_dropout(self) -> None:
        """A row that sets its own length of training must not differ in its dropout too."""
        sized = {
            runs[0].named_steps["prepare"]: override
            for runs in self.runs
            for override in runs[0].sized
            if override.key == DROPOUT
        }
        variants = list(self.study.variants)
        for place, (variant, [run, *_]) in enumerate(zip(variants, self.runs, strict=True)):
            dropout = sized.get(run.named_steps["prepare"])
            unlimited = [
                *run.overrides,
                Override(EPOCHS, AUTO),
                Override("trainer.max_steps", None),
            ]
            if dropout and DROPOUT in self.planner.composer.left_to_corpus(unlimited):
                variants[place] = replace(variant, overrides=[*variant.overrides, dropout])
                self.runs[place] = self._plan(variants[place], self.study.seeds or [None])
        self.study = replace(self.study, variants=variants)

    def _names(self, runs: Sequence[Sequence[Run]]) -> dict[Run, str]:
        """Seed by seed, so that a partial table has every row in it."""
        return {
            run: f"{variant.label}, seed {run.config.seed}"
            for same_seed in zip_longest(*runs)
            for variant, run in zip(self.study.variants, same_seed, strict=True)
            if run
        }

    def _spare_runs(self) -> list[list[Run]]:
        """For each row, those that it may get while its intervals are too wide."""
        if self.options.half_width is None:
            return [[] for _ in self.runs]
        if len({variant.line for variant in self.study.variants}) < 2:
            raise InputError("study.half_width is that of a difference, so it needs two rows")
        seeds = more_seeds([run.config.seed for run in self.runs[0]], self.options.max_seeds)
        return [self._plan(variant, seeds) for variant in self.study.variants]

    def _add_seeds(self, half_width: float) -> None:
        """Give each row two finished seeds, and then as many as their spread asks for."""
        while self._run_spares(dict.fromkeys(lacking_a_spread(self._layout()), 1)):
            pass
        wanted = seeds_wanted(self._layout(), half_width, self.options.max_seeds)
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
            self.execution.add(names, self._borrow(names))
            self._write_news()
            self.execution.run(on_end=self._write_news)
        return bool(names)

    def _add_untrained(self) -> None:
        pairs = list(zip(self.study.variants, self.runs, strict=True))
        baselines = {variant.column: runs[0] for variant, runs in reversed(pairs)}
        self.untrained = self.untrained or [
            lead_row(run, column, self.texts)
            for column, run in baselines.items()
            if run.config.data.task == "summarization"
        ]

    def _earlier_speeds(self) -> dict[str, Json]:
        """Those of the report that is reused or will be rewritten, for rows of the same runs."""
        if (layout := _read(self.study.reuse or self.folder.path)) is None:
            return {}
        timed = {row.replicates[0].id: row.speed for row in layout.rows if row.speed}
        return {
            variant.label: timed[run.id]
            for variant, runs in zip(self.study.variants, self.runs, strict=True)
            for run in runs
            if run.id in timed and timed[run.id]["batch_1_ms"]
        }

    def _time_rows(self) -> None:
        """Each row's first run that has weights in the store, now that nothing else is training."""
        execution = self.execution
        made = execution.records.keys() - execution.borrowed.keys()
        at_hand = {run_id for run_id in made if StoredRun(execution.store, run_id).has_weights}
        roots = execution.planner.composer.import_roots
        loaded = {
            variant.label: LoadedRun(StoredRun(execution.store, run.id), run.config, roots)
            for variant, runs in zip(self.study.variants, self.runs, strict=True)
            for run in [each for each in runs if each.id in at_hand][:1]
        }
        # Times compare only within one sitting, so a few new ones must not displace a whole set.
        if loaded and loaded.keys() >= self.speeds.keys():
            self.speeds = dict(zip(loaded, time_runs(list(loaded.values())), strict=True))

    def _plan(self, variant: Variant, seeds: Sequence[int | None]) -> list[Run]:
        chosen = [[] if seed is None else [Override("seed", seed)] for seed in seeds]
        try:
            return [self.planner.plan([*variant.overrides, *x], self.study.shared) for x in chosen]
        except InputError as error:
            if variant is self.study.variants[0]:
                raise
            raise InputError(f"row '{variant.label}': {error}") from None

    def _leading_metric(self) -> str:
        measured, known = self.runs[0][0].config.metrics, self.planner.composer.options("metrics")
        metric = respelt(self.options.metric or next(iter(measured)), [*measured, *known])
        if metric not in measured:
            if metric in known:
                raise InputError(f"study.metric={metric} is not measured; add it to `metrics`")
            raise unknown("study.metric", metric, measured)
        return metric

    def _borrow(self, runs: Iterable[Run]) -> dict[str, Record]:
        if self.study.reuse is None:
            return {}
        earlier, store = ReportFolder.find(self.study.reuse), self.planner.store
        return {
            run.id: record
            for run in runs
            if store.record(run.steps[-1].id) is None and (record := earlier.record(run.id))
        }

    def _write_news(self) -> None:
        """A study with nothing to make leaves its report alone until the end."""
        if (board := self.execution.board).made or board.failed or board.unmade():
            self.folder.write(
                self._layout(), self.execution.steps(), self.study.examples, final=False
            )

    def _layout(self) -> Layout:
        study, options = self.study, self.options
        rows = [self._row(*each) for each in zip(study.variants, self.runs, strict=True)]
        columns = list(dict.fromkeys(row.column for row in rows))
        rows = sorted(rows + self.untrained, key=lambda row: columns.index(row.column))
        return Layout(
            study.name,
            options.question,
            self.metric,
            rows,
            self.command,
            lengths=sorted(set(options.lengths)),
            contrasts=find_contrasts(options.contrasts, rows),
            quoted=self.quoted,
            half_width=options.half_width,
            notes=self.execution.notes,
        )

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
            self.lower_rates.of(variant.label),
        )

    def _replicate(self, run: Run) -> Replicate:
        failure = self.execution.failures.get(run.id)
        record = self.execution.records.get(run.id)
        stored = StoredRun(self.planner.store, run.id)
        is_stored = run.id not in self.execution.borrowed
        return Replicate(
            run.id,
            run.config.seed,
            portable_config(run.config),
            record,
            without_folders(failure["reason"]) if failure else None,
            partial(self.texts.of, stored, run.config, record) if record and is_stored else None,
            run.trainings,
            run.id in self.added,
        )

    def _command(self, words: Sequence[str]) -> str:
        return shlex.join(["ablatory", "study", *words, *self.flags])


def _read(report: str | Path) -> Layout | None:
    try:
        return ReportFolder.find(report).read()[0]
    except InputError:
        return None
