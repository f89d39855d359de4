"""Equal tuning: each row of a study gets the same sweep, and then keeps its own best settings."""

from dataclasses import replace
from pathlib import Path

from ablatory.config.overrides import Override
from ablatory.errors import InputError, RunError
from ablatory.files import digest
from ablatory.pipeline.planner import Planner
from ablatory.reporting.folder import RESULTS_FILE, ReportFolder
from ablatory.reporting.sweep.folder import SweepFolder
from ablatory.studies.design import Study
from ablatory.studies.naming import folder_name, portable
from ablatory.studies.rows import Variant
from ablatory.studies.seeding import more_seeds
from ablatory.studies.sweeps.conduct import Assignment, conduct_sweeps
from ablatory.studies.sweeps.design import Sweep, design_sweep
from ablatory.studies.sweeps.survey import refuse_idle_dimensions, survey


class Tuning:
    def __init__(self, study: Study, planner: Planner, command: str) -> None:
        self.study, self.planner = study, planner
        self.sweep = design_sweep(study.tune, planner.composer)
        if len(self.sweep.objectives) > 1:
            raise InputError("tune: a row needs one best trial, so give the sweep one objective")
        self._command = command
        self.assignments = list(map(self._assign, study.variants))
        refuse_idle_dimensions([each.survey for each in self.assignments])

    def note(self) -> str:
        trials = sum(each.survey.trials for each in self.assignments)
        return f"The rows are first tuned, in {trials} trials; this plan is of the untuned rows."

    def tuned_study(self, fresh: bool) -> Study:
        journal = Path(self.study.tune[0]).stem
        group = f"{self.study.name} tuning"
        results = conduct_sweeps(self.assignments, self.planner, group, journal, fresh)
        variants = []
        for variant, each, found in zip(
            self.study.variants, self.assignments, results, strict=True
        ):
            if found["stopped"]:
                raise RunError(f"row '{variant.label}': tuning stopped: {found['stopped']}")
            if found["best"] is None:
                reason = found["trials"][-1]["reason"]
                raise RunError(f"row '{variant.label}': no trial succeeded; the last: {reason}")
            sweep, point = each.survey.sweep, found["best"]["params"]
            tuned = {
                "chosen": [str(portable(x)) for x in sweep.space.overrides(point)],
                "trials": len(found["trials"]),
                "failed": sum(trial["state"] == "fail" for trial in found["trials"]),
                "report": str(self._subfolder(variant)),
            }
            overrides = [x for x in sweep.overrides(point) if x.key != "seed"]
            variants.append(replace(variant, overrides=overrides, tuned=tuned))
        return replace(self.study, variants=variants)

    def _assign(self, variant: Variant) -> Assignment:
        try:
            surveyed = survey(self._sweep_for(variant), self.planner)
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
            surveyed,
            key=f"{variant.label} ({digest([surveyed.definition, options])[:8]})",
            label=f"{variant.label}, ",
            folder=SweepFolder(folder),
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
        seeds = self.study.seeds or [self.planner.composer.groups([])["seed"]]
        if self.study.options.half_width:
            seeds = seeds + more_seeds(seeds, self.study.options.max_seeds)
        seed = Override("seed", min(set(range(len(seeds) + 1)) - set(seeds)))
        space = replace(self.sweep.space, base=[*variant.overrides, seed])
        name = f"{self.study.name}: {variant.label}"
        return replace(self.sweep, name=name, space=space, shared=self.study.shared)

    @staticmethod
    def _subfolder(variant: Variant) -> Path:
        return Path("tuning", folder_name(None, [variant.label]))
