"""From overrides to a run's steps and their ids. Whatever can be refused is refused here."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from ablatory.config.components import own_targets
from ablatory.config.compose import Composer
from ablatory.config.idle import idle_settings
from ablatory.config.overrides import Override
from ablatory.config.schema import RunConfig
from ablatory.config.sources import check_keywords
from ablatory.corpora.corpus import Corpus, corpus_of
from ablatory.corpora.learning import fitted
from ablatory.corpora.parallel import Split
from ablatory.corpora.tokenizer import TOKENIZER_FILE
from ablatory.errors import InputError
from ablatory.files import Json, digest, file_sha256
from ablatory.metrics.conventions import Conventions, conventions_of
from ablatory.notices import say
from ablatory.pipeline.catalog import find_run
from ablatory.pipeline.own_code import OwnCode
from ablatory.pipeline.parent import find_parent
from ablatory.pipeline.provenance import step_fingerprint
from ablatory.pipeline.steps import KINDS
from ablatory.pipeline.steps.job import Request, training_text
from ablatory.pipeline.steps.train import WEIGHTS_FILE
from ablatory.pipeline.store import Store
from ablatory.pipeline.teacher import check_fit, hub_identity, spelt_out, teachers_overrides


@dataclass(frozen=True, eq=False)
class Step:
    kind: str
    id: str
    settings: Json
    roles: dict[str, "Step"]
    outside: dict[str, Path]
    """Inputs that the plan does not make: the folders of other runs' weights, by role."""
    code: dict[str, str]
    config: RunConfig
    """Of one of the runs that share the step. They agree on all that it reads."""

    @property
    def inputs(self) -> list["Step"]:
        return list(self.roles.values())

    @property
    def computes(self) -> bool:
        """Whether it runs a model, as distilling from a ready set does not."""
        ready = self.kind == "distil" and self.config.teacher.kind == "files"
        return KINDS[self.kind].USES_TORCH and not ready

    @property
    def may_use_gpu(self) -> bool:
        return self.computes and self.config.trainer.accelerator != "cpu"

    @property
    def ranks(self) -> int:
        return self.config.trainer.ranks if self.computes else 1


@dataclass(frozen=True, eq=False)
class Run:
    config: RunConfig
    overrides: list[Override]
    named_steps: dict[str, Step]
    """Its own by their kinds, and `teacher` for its teacher's training. Inputs come first."""

    @property
    def steps(self) -> list[Step]:
        return list(self.named_steps.values())

    @property
    def id(self) -> str:
        return "r" + self.named_steps["score"].id.removeprefix("score-")


@dataclass(frozen=True)
class Teacher:
    steps: dict[str, Step] = field(default_factory=dict)
    outside: dict[str, Path] = field(default_factory=dict)
    identity: Json = field(default_factory=dict)


class Planner:
    def __init__(self, composer: Composer, store: Store) -> None:
        self.composer = composer
        self.store = store
        self._corpora: dict[tuple[str, bool], tuple[Corpus, Conventions]] = {}
        self._distilled: dict[str, Split] = {}
        self._steps: dict[str, Step] = {}
        roots = composer.import_roots
        self.own_code = OwnCode(roots)
        self._check_keywords = cache(partial(check_keywords, roots=roots))
        self._warn_once = cache(say)
        self._hub_identity = cache(hub_identity)

    def plan(self, overrides: Sequence[Override], shared: Sequence[Override] | None = None) -> Run:
        """`shared` are a whole study's overrides, which a teacher takes unless told otherwise."""
        typed = self.composer.compose(overrides)
        spelt = spelt_out(typed, overrides, overrides if shared is None else shared)
        config = typed if len(spelt) == len(overrides) else self.composer.compose(spelt)
        parent = find_parent(config, spelt, self.store)
        config = parent.adopt(config) if parent else config
        corpus, conventions = self.corpus(config)
        config = fitted(config, corpus.train)
        self._check_arguments(config, conventions)
        idle = idle_settings(config)
        for key in (each.key for each in overrides if each.key in idle):
            self._warn_once(f"warning: {key} changes nothing where {idle[key]}")
        text = training_text(config, corpus)
        text = self._distilled.setdefault(text.name, text) if config.teacher.train else text
        request = Request(config, corpus, conventions, parent.digests if parent else None, {}, text)
        from_parent = {"parent": parent.trained} if parent else {}

        steps = {"prepare": self._step("prepare", request, {}, from_parent)}
        teacher = self._teacher(config, spelt, steps["prepare"])
        request, steps = replace(request, teacher=teacher.identity), steps | teacher.steps
        for name, kind in KINDS.items():
            if name not in steps and (wanted := kind.inputs(config)) is not None:
                roles = {role: steps[source] for role, source in wanted.items() if source in steps}
                outside = {role: teacher.outside[wanted[role]] for role in wanted.keys() - roles}
                outside |= from_parent if name == "train" else {}
                steps[name] = self._step(name, request, roles, outside)
        if not any("teacher" in step.roles for step in steps.values()):
            steps = {name: step for name, step in steps.items() if name not in teacher.steps}
        return Run(config, spelt, steps)

    def _step(
        self, name: str, request: Request, roles: dict[str, Step], outside: dict[str, Path]
    ) -> Step:
        settings = KINDS[name].settings(request)
        if targets := tuple(sorted(set(own_targets(settings)))):
            settings["own_modules"] = self.own_code.modules(targets)
        inputs = [step.id for step in roles.values()]
        step_id = f"{name}-{digest([name, KINDS[name].VERSION, settings, inputs])}"
        code = self.own_code.packages(targets) | {"ablatory": step_fingerprint(name)}
        step = Step(name, step_id, settings, roles, outside, code, request.config)
        return self._steps.setdefault(step_id, step)

    def _teacher(self, student: RunConfig, overrides: Sequence[Override], prepare: Step) -> Teacher:
        if student.teacher.kind == "huggingface":
            return Teacher(identity=self._hub_identity(str(student.teacher.name)))
        if student.teacher.kind == "run":
            run = find_run(str(student.teacher.id), self.store)
            trained = run.trained()
            adopted = prepare.settings["tokenizer"] == file_sha256(trained / TOKENIZER_FILE)[:16]
            learnt_alike = _vocabulary(run.settings("prepare")) == _vocabulary(prepare.settings)
            check_fit(student, run.config, same_vocabulary=adopted or learnt_alike)
            identity = {"teacher": file_sha256(trained / WEIGHTS_FILE)[:16]}
            if targets := tuple(sorted(set(own_targets(run.config.architecture())))):
                identity["teachers_modules"] = digest(self.own_code.modules(targets))
            return Teacher(outside={"teacher": trained}, identity=identity)
        if student.teacher.kind != "at":
            return Teacher()
        try:
            planned = self.plan(teachers_overrides(student, overrides))
        except InputError as error:
            raise InputError(f"the teacher: {error}") from None
        own = planned.named_steps
        same = _vocabulary(own["prepare"].settings) == _vocabulary(prepare.settings)
        check_fit(student, planned.config, same_vocabulary=same)
        steps = {} if own["prepare"] is prepare else {"teacher_prepare": own["prepare"]}
        return Teacher(steps | {"teacher": own["train"]})

    def _check_arguments(self, config: RunConfig, conventions: Conventions) -> None:
        """A search or a metric must not find fault with its settings after training."""
        for key, component in config.components().items():
            if component.is_own:
                is_search = key in ("search", "decoder.validate_with")
                given = int(not is_search or "teacher_model" in component.needs)
                self._check_keywords(component.target, tuple(component.arguments()), key, given)
            elif key.startswith("metrics.") and component.arguments().get("tokenize"):
                component.build(conventions)

    def corpus(self, config: RunConfig) -> tuple[Corpus, Conventions]:
        key = config.data.model_dump_json(), config.tokenizer.kind == "pretokenized"
        if key not in self._corpora:
            corpus = corpus_of(config)
            self._corpora[key] = corpus, conventions_of(config, corpus.valid)
            for split in (corpus.train, corpus.valid, corpus.test):
                for note in split.content.notes if split.files else ():
                    self._warn_once(f"warning: {note}")
        return self._corpora[key]


def _vocabulary(prepare: Json) -> list[Json | None]:
    """Those of a prepare step's settings that decide its tokenizer."""
    return [prepare.get("train"), prepare.get("tokenizer")]
