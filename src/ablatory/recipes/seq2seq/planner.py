"""From overrides to a run's steps and their ids. Whatever can be refused is refused here."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import cast

from ablatory.config.environment import concealed_in
from ablatory.config.fingerprint import fingerprint
from ablatory.config.overrides import Override
from ablatory.config.signatures import check_keywords
from ablatory.engine.planner import Lineage, Planner, Run
from ablatory.engine.runs import FIRST_RECIPE
from ablatory.engine.step import Step
from ablatory.engine.store import WEIGHTS_FILE, StepRecord, Store
from ablatory.errors import InputError
from ablatory.files import Json, digest, file_sha256
from ablatory.metrics import Command, Metric
from ablatory.metrics.conventions import Conventions, conventions_of
from ablatory.notices import warn
from ablatory.recipes.seq2seq import budget
from ablatory.recipes.seq2seq.composer import Seq2SeqComposer
from ablatory.recipes.seq2seq.config import GIVEN_TO_A_SEARCH, RunConfig
from ablatory.recipes.seq2seq.costs import TEXTS, relative_cost
from ablatory.recipes.seq2seq.drafter import OTHER_VOCABULARY, drafters_overrides, drafting_search
from ablatory.recipes.seq2seq.loading import TIMING
from ablatory.recipes.seq2seq.parent import find_parent, seen_by
from ablatory.recipes.seq2seq.pretrained import Preflight
from ablatory.recipes.seq2seq.reverse import check_reverse, reverse_overrides
from ablatory.recipes.seq2seq.steps import KINDS
from ablatory.recipes.seq2seq.steps.job import (
    Request,
    Seq2SeqStep,
    content,
    final_weights,
    training_text,
    translates_back,
)
from ablatory.recipes.seq2seq.steps.prepare import Prepare
from ablatory.recipes.seq2seq.stored import TrainedRun, find_trained
from ablatory.recipes.seq2seq.teacher import (
    check_fit,
    hub_identity,
    teachers_overrides,
    with_teacher_overrides,
)
from ablatory.recipes.seq2seq.unused_settings import unused_settings
from ablatory.text.corpus import Corpus, corpus_of, monolingual, reading_notes, refuse_shifted
from ablatory.text.hub import find_revision
from ablatory.text.hub_languages import choose_codes, corpus_languages
from ablatory.text.mixing import Part, mixed, turned_round
from ablatory.text.overlap import count_shared
from ablatory.text.parallel import Split
from ablatory.text.tokenizer import TOKENIZER_FILE
from ablatory.text.vocabulary import resolve_vocab_size

CHECKED = ("tokenize", "model", "command")
"""A packaged metric with one of these settings is built once, to try it."""
UNUSED_TEACHER = "nothing uses the teacher; set teacher.distil or teacher.init_encoder to true"


@dataclass(frozen=True)
class PlannedModel:
    """Another model that a run needs: a teacher, or the reverse model of back-translation."""

    steps: dict[str, Step] = field(default_factory=dict)
    outside: dict[str, Path] = field(default_factory=dict)
    identity: Json = field(default_factory=dict)
    notes: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Seq2SeqRun(Run):
    config: RunConfig
    sized: Sequence[Override] = ()
    """Those of its overrides that the size of its corpus chose."""


class Seq2SeqPlanner(Planner):
    Config, Stored = RunConfig, TrainedRun
    step_names = (*(kind.name for kind in KINDS), TIMING)
    digests = TEXTS
    composer: Seq2SeqComposer

    def __init__(self, config_dirs: Sequence[str] = (), store: Store | None = None) -> None:
        super().__init__(config_dirs, store)
        self._corpora: dict[tuple[str, bool], tuple[Corpus, Conventions]] = {}
        self._texts: dict[str, Split] = {}
        self._hub_identity = cache(hub_identity)
        self._preflight = Preflight()
        self._judge = cache(lambda name: find_revision(name, "metrics.bertscore.model"))
        self._sized_to = cache(_sized_to)
        self._seen_by, self._count_shared = cache(seen_by), cache(count_shared)

    @property
    def name(self) -> str:
        return FIRST_RECIPE

    @property
    def flags(self) -> list[str]:
        return []

    def make_composer(self) -> Seq2SeqComposer:
        return Seq2SeqComposer(self.config_dirs)

    def plan_run(
        self, overrides: Sequence[Override], shared: Sequence[Override] | None = None
    ) -> Seq2SeqRun:
        """Plan the run. A teacher takes the study's `shared` overrides, unless told otherwise."""
        typed = self.composer.compose(overrides)
        spelt = with_teacher_overrides(typed, overrides, overrides if shared is None else shared)
        config = typed if len(spelt) == len(overrides) else self.composer.compose(spelt)
        if config.pretrained:
            spelt = [*spelt, *self._preflight.pins(config, self.corpus(config)[0].parts[0].split)]
            config = self.composer.compose(spelt)
        parent = find_parent(config, spelt, self.store)
        corpus, conventions = self.corpus(parent.adopt(config) if parent else config)
        if sized := self._sized(spelt, config, corpus):
            config = self.composer.compose(spelt := [*spelt, *sized])
        config = resolve_vocab_size(parent.adopt(config) if parent else config, corpus.whole)
        self._check_arguments(config, conventions)
        text = training_text(config, corpus)
        text = self._texts.setdefault(text.name, text) if config.teacher.train else text
        read = [*(part.split for part in corpus.parts), corpus.valid, corpus.test, text]
        refuse_shifted(config.data, *read)
        start = parent.digests if parent else None
        request = Request(config, corpus, conventions, start, {}, text, revision_of=self._judge)
        from_parent = {"parent": parent.trained} if parent else {}

        steps = {"prepare": self._step(Prepare, request, {}, from_parent)}
        teacher = self._teacher(config, spelt, steps["prepare"], corpus)
        reverse = self._reverse(config, spelt, corpus)
        drafter = self._drafter(config, spelt, shared, steps["prepare"])
        helpers = {"teacher": teacher, "reverse": reverse, "drafter": drafter}
        request = replace(request, **{role: x.identity for role, x in helpers.items()})  # type: ignore[arg-type]
        steps = steps | teacher.steps | reverse.steps
        stored = teacher.outside | reverse.outside | drafter.outside
        for kind in KINDS:
            if kind.name == "decode":  # after the training, which may be the drafter's teacher
                steps |= {
                    x: y
                    for x, y in drafter.steps.items()
                    if x == "drafter" or y not in steps.values()
                }
            if (name := kind.name) not in steps and (wanted := kind.inputs_for(config)) is not None:
                roles = {role: steps[source] for role, source in wanted.items() if source in steps}
                outside = {role: stored[wanted[role]] for role in wanted.keys() - roles}
                outside |= from_parent if name == "train" else {}
                steps[name] = self._step(kind, request, roles, outside)
        is_taught = any("teacher" in {*x.roles, *x.outside} for x in steps.values())
        if not is_taught:
            steps = {name: step for name, step in steps.items() if name not in teacher.steps}

        idle = unused_settings(config)
        notes = [
            *reading_notes(*dict.fromkeys(read)),
            *(f"{x.key} changes nothing where {idle[x.key]}" for x in overrides if x.key in idle),
            *_small_corpus(corpus.train, sized),
            *(self._leaks(f"the parent {parent.run.id}", parent.run, corpus) if parent else ()),
            *teacher.notes,
            *reverse.notes,
            *(self._preflight.check(config, corpus.valid) if config.pretrained else ()),
            *[UNUSED_TEACHER] * (config.teacher.is_model and not is_taught),
        ]
        notes = [concealed_in(note, config.written()) for note in notes]
        for note in notes:
            warn(note)
        labels = dict.fromkeys(["prepare", "teacher_prepare"], f"data={config.data.name}")
        labels |= {"teacher": "the teacher of {}", "reverse": "the reverse model of {}"}
        labels |= {"drafter": "the drafter of {}"}
        return Seq2SeqRun(config, spelt, steps, notes, labels, sized, is_fixed=config.ignores_seed)

    def relative_cost(
        self, step: Step, record: StepRecord, ours: Lineage, theirs: Lineage
    ) -> tuple[float, float] | None:
        made = [record, *filter(None, map(self.store.record, record["inputs"]))]
        pairs = next((x["summary"]["pairs"] for x in made if "pairs" in x["summary"]), None)
        train = self.corpus(cast(RunConfig, step.config))[0].train
        growth = train.content.pairs / pairs if pairs and not step.is_brief else 1.0
        return relative_cost(step, record, ours, theirs, growth)

    def samples(self, run: Run) -> list[list[str]]:
        if not _may_show_text(cast(RunConfig, run.config)):
            return []
        return [["source", "reference", "output"], *TrainedRun(self.store, run.id).samples()]

    def _sized(
        self, overrides: Sequence[Override], config: RunConfig, corpus: Corpus
    ) -> list[Override]:
        """Return the overrides that fit the epochs and the dropout to a small corpus."""
        keys, train = self.composer.left_to_corpus(overrides), corpus.train
        if keys and translates_back(config):
            synthetic = Part(self._monolingual(config, corpus), config.data.backtranslation.weight)
            name = f"the mixture of {config.data.model_dump_json()}"
            train = self._texts.setdefault(name, mixed([*corpus.parts, synthetic]))
        values = self._sized_to(train, config.trainer.usual_epochs) if keys else {}
        return [Override(key, values[key]) for key in keys if key in values]

    def _leaks(
        self, whose: str, source: TrainedRun | Split, corpus: Corpus, side: str = "sources"
    ) -> Iterator[str]:
        """Name the held-out sources that another run, or the text of another training, has."""
        for name, split in (("validation", corpus.valid), ("test", corpus.test)):
            is_text = isinstance(source, Split)
            seen = self._count_shared(split, source) if is_text else self._seen_by(source, split)
            if seen:
                yield (
                    f"{seen} of {split.content.pairs} {name} {side} stand in the training data "
                    f"of {whose}."
                )

    def _step(
        self,
        kind: type[Seq2SeqStep],
        request: Request,
        roles: dict[str, Step],
        outside: dict[str, Path],
    ) -> Step:
        config, settings = request.config, kind.settings_for(request)
        return self.step(kind, config, settings, roles, kind.resources_for(config), outside)

    def _teacher(
        self, student: RunConfig, overrides: Sequence[Override], prepare: Step, corpus: Corpus
    ) -> PlannedModel:
        if student.teacher.kind == "huggingface":
            identity = self._hub_identity(str(student.teacher.name))
            languages = corpus_languages(student.data, corpus.parts[0].split)
            codes = choose_codes("teacher", student.teacher, identity.get("commit"), languages)
            return PlannedModel(identity=identity | codes)
        if student.teacher.kind == "run":
            run = find_trained(str(student.teacher.id), self.store)
            trained = run.trained()
            check_fit(student, run.config, same_vocabulary=_shares_vocabulary(run, prepare))
            identity = self._weights(run, "teacher")
            leaks = self._leaks(f"the teacher {run.id}", run, corpus)
            return PlannedModel({}, {"teacher": trained}, identity, list(leaks))
        if student.teacher.kind != "at":
            return PlannedModel()
        try:
            planned = self.plan_run(teachers_overrides(student, overrides))
        except InputError as error:
            raise InputError(f"the teacher: {error}") from None
        own = planned.named_steps
        same = vocabulary_settings(own["prepare"].settings) == vocabulary_settings(prepare.settings)
        check_fit(student, planned.config, same_vocabulary=same)
        steps = _up_to_training(planned, "teacher", but=prepare)
        if own["prepare"] is prepare:
            return PlannedModel(steps)
        leaks = self._leaks("the teacher", self.corpus(planned.config)[0].train, corpus)
        return PlannedModel(steps, notes=list(leaks))

    def _reverse(
        self, config: RunConfig, overrides: Sequence[Override], corpus: Corpus
    ) -> PlannedModel:
        if not translates_back(config):
            return PlannedModel()
        identity: Json = {"text": content(self._monolingual(config, corpus), "source")}
        if (name := config.data.backtranslation.run) is None:
            try:
                planned = self.plan_run(reverse_overrides(config, overrides))
            except InputError as error:
                raise InputError(f"the reverse model: {error}") from None
            tag = planned.config.data.tag_of("valid")
            return PlannedModel(_up_to_training(planned, "reverse"), {}, identity | {"tag": tag})
        run = find_trained(name, self.store)
        check_reverse(config, run, content(corpus.whole, "source"))
        identity |= {**self._weights(run, "reverse"), "tag": run.config.data.tag_of("test")}
        turned = replace(corpus, valid=turned_round(corpus.valid), test=turned_round(corpus.test))
        leaks = self._leaks(f"the reverse run {run.id}", run, turned, "references")
        return PlannedModel({}, {"reverse": run.trained()}, identity, list(leaks))

    def _drafter(
        self,
        config: RunConfig,
        overrides: Sequence[Override],
        shared: Sequence[Override] | None,
        prepare: Step,
    ) -> PlannedModel:
        if not (named := config.search.drafter):
            return PlannedModel()
        if "drafter" in named:
            run = find_trained(str(named["drafter"]), self.store)
            if not _shares_vocabulary(run, prepare):
                raise InputError(OTHER_VOCABULARY)
            identity = {"drafts_by": drafting_search(run.config), **self._weights(run, "drafter")}
            return PlannedModel({}, {"drafter": run.trained()}, identity)
        try:
            planned = self.plan_run(drafters_overrides(config, overrides), shared)
        except InputError as error:
            raise InputError(f"the drafter: {error}") from None
        theirs = planned.named_steps["prepare"].settings
        if vocabulary_settings(theirs) != vocabulary_settings(prepare.settings):
            raise InputError(OTHER_VOCABULARY)
        steps = _up_to_training(planned, "drafter", but=prepare)
        return PlannedModel(steps, {}, {"drafts_by": drafting_search(planned.config)})

    def _monolingual(self, config: RunConfig, corpus: Corpus) -> Split:
        key = config.data.model_dump_json()
        if key not in self._texts:
            self._texts[key] = monolingual(config.data, corpus)
        return self._texts[key]

    def _weights(self, run: TrainedRun, role: str) -> Json:
        """Name a stored model by its weights and by the code of its components."""
        identity = {role: file_sha256(run.trained() / WEIGHTS_FILE)[:16]}
        for key, found in self.own_inputs.of(run.config.architecture()).items():
            identity[key.replace("own", f"{role}s")] = digest(found)
        return identity

    def _check_arguments(self, config: RunConfig, conventions: Conventions) -> None:
        """A search or a metric must not find fault with its settings after training."""
        for key, component in config.components().items():
            if component.is_own:
                takes_none = key.startswith(("search", "decoder.", "callbacks.", "optim.schedule"))
                given = int(not takes_none) + len(GIVEN_TO_A_SEARCH.intersection(component.needs))
                check_keywords(
                    component.target, component.arguments(), key, given, self.composer.import_roots
                )
            elif key.startswith("metrics.") and any(map(component.arguments().get, CHECKED)):
                _find_program(key, component.build(conventions))

    def corpus(self, config: RunConfig) -> tuple[Corpus, Conventions]:
        key = config.data.model_dump_json(), config.tokenizer.kind == "pretokenized"
        if key not in self._corpora:
            corpus = corpus_of(config)
            self._corpora[key] = corpus, conventions_of(config, corpus.valid)
        return self._corpora[key]


def _up_to_training(run: Seq2SeqRun, role: str, but: Step | None = None) -> dict[str, Step]:
    """Return the steps that make the run's model, named after its role in another run."""
    last = final_weights(run.config)
    before = takewhile(lambda named: named[0] != last, run.named_steps.items())
    earlier = {f"{role}_{name}": step for name, step in before if step is not but}
    return earlier | {role: run.named_steps[last]}


def _shares_vocabulary(run: TrainedRun, prepare: Step) -> bool:
    """Say whether the step adopts the stored run's tokenizer, or learns the same."""
    adopted = prepare.settings["tokenizer"] == file_sha256(run.trained() / TOKENIZER_FILE)[:16]
    learnt = (vocabulary_settings(x) for x in (run.settings("prepare"), prepare.settings))
    return adopted or next(learnt) == next(learnt)


def _find_program(key: str, metric: Metric) -> None:
    if isinstance(metric, Command) and not shutil.which(name := metric.words[0]):
        raise InputError(f"{key}: there is no program {name}; put its path in {key}.command")


def _sized_to(train: Split, epochs: float) -> Json:
    question = f"the budget for {epochs} epochs, by {fingerprint([Path(budget.__file__)])}"
    return dict(train.once(question, lambda: budget.sized_to((x for _, x in train), epochs)))


def _small_corpus(train: Split, sized: Sequence[Override]) -> Iterator[str]:
    if sized:
        yield (
            f"A corpus of {train.content.pairs:,} pairs is small, so it is trained with "
            f"{' '.join(map(str, sized))}."
        )


def vocabulary_settings(prepare: Json) -> list[Json | None]:
    """Return those of a prepare step's settings that decide its tokenizer."""
    return [prepare.get("whole") or prepare.get("train"), *map(prepare.get, ("tokenizer", "tags"))]


def _may_show_text(config: RunConfig) -> bool:
    """Allow it unasked only where the model can have learnt nothing but public sentences."""
    if config.logger.samples != "auto":
        return config.logger.samples
    teacher, data = config.teacher, config.data
    own = [data.train, data.valid, teacher.train, teacher.id, config.trainer.init_from]
    own += [data.backtranslation.text, *(part.train for part in data.mix.values())]
    of_teacher = any(key.lstrip("+").startswith("data") for key in teacher.overrides or {})
    return not (any(own) or of_teacher or config.pretrained)
