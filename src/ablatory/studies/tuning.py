"""Equal tuning: each row of a study gets the same sweep, and then keeps its own best settings."""

from dataclasses import replace
from itertools import count, islice
from pathlib import Path

from ablatory.analysis.documents import Tuned
from ablatory.analysis.sweep import at_edges
from ablatory.config.overrides import Override, spell
from ablatory.errors import InputError, RunError
from ablatory.files import digest
from ablatory.reports.folder import RESULTS_FILE, ReportFolder
from ablatory.reports.sweep.folder import SweepFolder
from ablatory.studies.design import Study
from ablatory.studies.more_runs import more_seeds
from ablatory.studies.naming import folder_name, portable
from ablatory.studies.recipe import Recipe
from ablatory.studies.sweeps.design import Sweep, design_sweep
from ablatory.studies.sweeps.preflight import preflight_of
from ablatory.studies.sweeps.runner import Assignment, run_sweeps
from ablatory.studies.variants import Variant


class Tuning:
    def __init__(self, study: Study, recipe: Recipe, command: str) -> None:
        self.study, self.recipe = study, recipe
        listed = {"maximize": study.options.maximize, "minimize": study.options.minimize}
        directed = [f"sweep.{key}={spell(names)}" for key, names in listed.items() if names]
        self.sweep = design_sweep([study.tune[0], *directed, *study.tune[1:]], recipe)
        if len(self.sweep.objectives) > 1:
            raise InputError("tune: a row needs one best trial, so give the sweep one objective")
        self._command = command
        self.assignments = list(map(self._assign, study.variants))
        runs = [run for each in self.assignments for run in each.preflight.runs]
        recipe.refuse_unused(self.assignments[0].preflight.keys, runs)

    def note(self) -> str:
        trials = sum(each.preflight.trials for each in self.assignments)
        return f"The rows are first tuned, in {trials} trials; this plan is of the untuned rows."

    def tuned_study(self, fresh: bool) -> Study:
        journal = Path(self.study.tune[0]).stem
        group = f"{self.study.name} tuning"
        results = run_sweeps(self.assignments, self.recipe, group, journal, fresh)
        variants = []
        for variant, each, found in zip(
            self.study.variants, self.assignments, results, strict=True
        ):
            if found["stopped"]:
                raise RunError(f"row '{variant.label}': tuning stopped: {found['stopped']}")
            if found["best"] is None:
                reason = found["trials"][-1]["reason"]
                raise RunError(f"row '{variant.label}': no trial succeeded; the last: {reason}")
            sweep, point = each.preflight.sweep, found["best"]["params"]
            tuned: Tuned = {
                "chosen": [str(portable(x)) for x in sweep.space.overrides(point)],
                "trials": len(found["trials"]),
                "failed": sum(trial["state"] == "fail" for trial in found["trials"]),
                "report": str(self._subfolder(variant)),
                "at_edge": at_edges(found),
            }
            overrides = [x for x in sweep.overrides(point) if x.key != "seed"]
            variants.append(replace(variant, overrides=overrides, tuned=tuned))
        return replace(self.study, variants=variants)

    def _assign(self, variant: Variant) -> Assignment:
        try:
            preflight = preflight_of(self._sweep_for(variant), self.recipe)
        except InputError as error:
            raise InputError(f"row '{variant.label}': {error}") from None
        folder = ReportFolder.named(self.study.name).path / self._subfolder(variant)
        earlier = ReportFolder.find(self.study.reuse).path if self.study.reuse else None
        reuse = earlier / self._subfolder(variant) if earlier else None
        # Any study with this row and this sweep shares its trials, and an edit begins new ones.
        options = self.sweep.options.model_dump(
            include={"sampler", "pruner", "startup", "grace", "seed"}
        )
        return Assignment(
            preflight,
            key=f"{variant.label} ({digest([preflight.definition, options])[:8]})",
            label=f"{variant.label}, ",
            folder=SweepFolder(folder, self.recipe.command_flags),
            reuse=reuse if reuse and (reuse / RESULTS_FILE).exists() else None,
            command=self._command,
            only_first=True,
        )

    def _sweep_for(self, variant: Variant) -> Sweep:
        searched = {each.key.lstrip("+") for each in self.sweep.space.dimensions}
        for override in variant.overrides:
            if override.key in searched and override not in self.study.shared:
                raise InputError(
                    f"it sets {override.key}, which the sweep would choose; leave one of them out"
                )
        # The winner of a sweep has had luck with its seed, so that seed is none of the table's.
        seeds = self.study.seeds or [self.recipe.composer.groups([])["seed"]]
        if self.study.options.half_width:
            seeds = seeds + more_seeds(seeds, self.study.options.max_seeds)
        taken = {x for row in self.study.variants for x in self.study.seeds_of(row, seeds)}
        wanted = len(self.sweep.options.seeds) or 1
        free = list(islice((x for x in count() if x not in taken), wanted))
        space = replace(self.sweep.space, base=[*variant.overrides, Override("seed", free[0])])
        options = self.sweep.options.model_copy(update={"seeds": free})
        name = f"{self.study.name}: {variant.label}"
        return replace(
            self.sweep, name=name, space=space, options=options, shared=self.study.shared
        )

    @staticmethod
    def _subfolder(variant: Variant) -> Path:
        return Path("tuning", folder_name(None, [variant.label]))
