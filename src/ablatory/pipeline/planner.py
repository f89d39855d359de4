"""From overrides to a run's steps and their ids. Whatever can be refused is refused here."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from ablatory.config import budget
from ablatory.config.components import own_targets
from ablatory.config.compose import Composer
from ablatory.config.environment import concealed_in
from ablatory.config.fingerprint import fingerprint
from ablatory.config.idle import idle_settings
from ablatory.config.overrides import Override
from ablatory.config.schema import RunConfig
from ablatory.config.sources import check_keywords
from ablatory.corpora.corpus import Corpus, corpus_of, reading_notes, refuse_shifted
from ablatory.corpora.learning import fitted
from ablatory.corpora.overlap import count_shared
from ablatory.corpora.parallel import Split
from ablatory.corpora.tokenizer import TOKENIZER_FILE
from ablatory.errors import InputError
from ablatory.files import Json, digest, file_sha256
from ablatory.metrics.conventions import Conventions, conventions_of
from ablatory.notices import warn
from ablatory.pipeline.catalog import StoredRun, find_run
from ablatory.pipeline.leaks import seen_by
from ablatory.pipeline.own_code import OwnCode
from ablatory.pipeline.own_inputs import OwnInputs
from ablatory.pipeline.parent import find_parent
from ablatory.pipeline.provenance import step_fingerprint
from ablatory.pipeline.steps import KINDS, TRAININGS
from ablatory.pipeline.steps.job import Request, training_text
from ablatory.pipeline.steps.train import WEIGHTS_FILE
from ablatory.pipeline.store import Store
from ablatory.pipeline.teacher import (
    check_fit,
    hub_identity,
    hub_languages,
    spelt_out,
    teachers_overrides,
)

UNUSED_TEACHER = "nothing uses the teacher; set teacher.distil or teacher.init_encoder to true"


@dataclass(frozen=True, eq=False)
class Step:
    kind: str
    id: str
    settings: Json
    """As they are stored, with references for values from the environment."""
    roles: dict[str, "Step"]
    outside: dict[str, Path]
    """Inputs that the plan does not make: the folders of other runs' weights, by role."""
    code: dict[str, str]
    config: RunConfig
    """Of one of the runs that share the step. They agree on all that it reads."""

    @property
    def inputs(self) -> list["Step"]:
        return list(self.roles.values())

    def is_named_by(self, stored: Json) -> bool:
        """Whether those are its settings. The first release stored the environment's values."""
        same = digest(stored) == digest(self.settings)
        return same or _step_id(self.kind, stored, self.inputs) == self.id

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
    notes: Sequence[str] = ()
    """What planning it warned of."""
    sized: Sequence[Override] = ()
    """Those of its overrides that the size of its corpus chose."""

    @property
    def trainings(self) -> list[str]:
        """The ids of the trainings that it rests on, its teacher's and its parent's among them."""
        outside = [folder.name for step in self.steps for folder in step.outside.values()]
        own = [step.id for step in self.steps if step.kind in TRAININGS]
        return list(dict.fromkeys([*own, *outside]))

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
    notes: Sequence[str] = ()


class Planner:
    def __init__(self, composer: Composer, store: Store) -> None:
        self.composer = composer
        self.store = store
        self._corpora: dict[tuple[str, bool], tuple[Corpus, Conventions]] = {}
        self._distilled: dict[str, Split] = {}
        self._steps: dict[str, Step] = {}
        roots = composer.import_roots
        self.own_code = OwnCode(roots)
        self._own_inputs = OwnInputs(roots, store.home, self.own_code.module, self.own_code.copies)
        self._check_keywords = cache(partial(check_keywords, roots=roots))
        self._hub_identity = cache(hub_identity)
        self._sized_to = cache(_sized_to)
        self._seen_by, self._count_shared = cache(seen_by), cache(count_shared)

    def plan(self, overrides: Sequence[Override], shared: Sequence[Override] | None = None) -> Run:
        """`shared` are a whole study's overrides, which a teacher takes unless told otherwise."""
        typed = self.composer.compose(overrides)
        spelt = spelt_out(typed, overrides, overrides if shared is None else shared)
        config = typed if len(spelt) == len(overrides) else self.composer.compose(spelt)
        parent = find_parent(config, spelt, self.store)
        corpus, conventions = self.corpus(parent.adopt(config) if parent else config)
        if sized := self._sized(spelt, corpus.train):
            config = self.composer.compose(spelt := [*spelt, *sized])
        config = fitted(parent.adopt(config) if parent else config, corpus.train)
        self._check_arguments(config, conventions)
        text = training_text(config, corpus)
        text = self._distilled.setdefault(text.name, text) if config.teacher.train else text
        refuse_shifted(config.data, corpus.train, corpus.valid, corpus.test, text)
        request = Request(config, corpus, conventions, parent.digests if parent else None, {}, text)
        from_parent = {"parent": parent.trained} if parent else {}

        steps = {"prepare": self._step("prepare", request, {}, from_parent)}
        teacher = self._teacher(config, spelt, steps["prepare"], corpus)
        request, steps = replace(request, teacher=teacher.identity), steps | teacher.steps
        for name, kind in KINDS.items():
            if name not in steps and (wanted := kind.inputs(config)) is not None:
                roles = {role: steps[source] for role, source in wanted.items() if source in steps}
                outside = {role: teacher.outside[wanted[role]] for role in wanted.keys() - roles}
                outside |= from_parent if name == "train" else {}
                steps[name] = self._step(name, request, roles, outside)
        is_taught = any("teacher" in x.roles | x.outside for x in steps.values())
        if not is_taught:
            steps = {name: step for name, step in steps.items() if name not in teacher.steps}

        idle = idle_settings(config)
        notes = [
            *reading_notes(*dict.fromkeys([corpus.train, corpus.valid, corpus.test, text])),
            *(f"{x.key} changes nothing where {idle[x.key]}" for x in overrides if x.key in idle),
            *_small_corpus(corpus.train, sized),
            *(self._leaks(f"the parent {parent.run.id}", parent.run, corpus) if parent else ()),
            *teacher.notes,
            *[UNUSED_TEACHER] * (config.teacher.is_model and not is_taught),
        ]
        notes = [concealed_in(note, config.written()) for note in notes]
        for note in notes:
            warn(note)
        return Run(config, spelt, steps, notes, sized)

    def _sized(self, overrides: Sequence[Override], train: Split) -> list[Override]:
        """Return the overrides that fit the epochs and the dropout to a small corpus."""
        keys = self.composer.left_to_corpus(overrides)
        values = self._sized_to(train) if keys else {}
        return [Override(key, values[key]) for key in keys if key in values]

    def _leaks(self, whose: str, source: StoredRun | Split, corpus: Corpus) -> Iterator[str]:
        """Name the held-out sources that another run, or the text of another training, has."""
        for name, split in (("validation", corpus.valid), ("test", corpus.test)):
            is_text = isinstance(source, Split)
            seen = self._count_shared(split, source) if is_text else self._seen_by(source, split)
            if seen:
                yield (
                    f"{seen} of {split.content.pairs} {name} sources stand in the training data "
                    f"of {whose}."
                )

    def _step(
        self, name: str, request: Request, roles: dict[str, Step], outside: dict[str, Path]
    ) -> Step:
        settings = KINDS[name].settings(request)
        code = self.own_code.packages(own_targets(settings)) | {"ablatory": step_fingerprint(name)}
        settings |= self._own_inputs.of(settings)
        step_id, config = _step_id(name, settings, roles.values()), request.config
        step = Step(name, step_id, config.conceal(settings), roles, outside, code, config)
        return self._steps.setdefault(step_id, step)

    def _teacher(
        self, student: RunConfig, overrides: Sequence[Override], prepare: Step, corpus: Corpus
    ) -> Teacher:
        if student.teacher.kind == "huggingface":
            identity = self._hub_identity(str(student.teacher.name))
            return Teacher(identity=identity | hub_languages(student, identity, corpus.train))
        if student.teacher.kind == "run":
            run = find_run(str(student.teacher.id), self.store)
            trained = run.trained()
            adopted = prepare.settings["tokenizer"] == file_sha256(trained / TOKENIZER_FILE)[:16]
            learnt_alike = _vocabulary(run.settings("prepare")) == _vocabulary(prepare.settings)
            check_fit(student, run.config, same_vocabulary=adopted or learnt_alike)
            identity = {"teacher": file_sha256(trained / WEIGHTS_FILE)[:16]}
            for key, found in self._own_inputs.of(run.config.architecture()).items():
                identity[key.replace("own", "teachers")] = digest(found)
            leaks = self._leaks(f"the teacher {run.id}", run, corpus)
            return Teacher({}, {"teacher": trained}, identity, list(leaks))
        if student.teacher.kind != "at":
            return Teacher()
        try:
            planned = self.plan(teachers_overrides(student, overrides))
        except InputError as error:
            raise InputError(f"the teacher: {error}") from None
        own = planned.named_steps
        same = _vocabulary(own["prepare"].settings) == _vocabulary(prepare.settings)
        check_fit(student, planned.config, same_vocabulary=same)
        if own["prepare"] is prepare:
            return Teacher({"teacher": own["train"]})
        leaks = self._leaks("the teacher", self.corpus(planned.config)[0].train, corpus)
        steps = {"teacher_prepare": own["prepare"], "teacher": own["train"]}
        return Teacher(steps, notes=list(leaks))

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
        return self._corpora[key]


def _step_id(kind: str, settings: Json, inputs: Iterable[Step]) -> str:
    return f"{kind}-{digest([kind, KINDS[kind].VERSION, settings, [x.id for x in inputs]])}"


def _sized_to(train: Split) -> Json:
    question = f"the budget, by {fingerprint([Path(budget.__file__)])}"
    return dict(train.once(question, lambda: budget.sized_to(target for _, target in train)))


def _small_corpus(train: Split, sized: Sequence[Override]) -> Iterator[str]:
    if sized:
        yield (
            f"A corpus of {train.content.pairs:,} pairs is small, so it is trained with "
            f"{' '.join(map(str, sized))}."
        )


def _vocabulary(prepare: Json) -> list[Json | None]:
    """Those of a prepare step's settings that decide its tokenizer."""
    return [prepare.get("train"), prepare.get("tokenizer")]
