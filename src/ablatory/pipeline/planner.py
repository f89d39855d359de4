"""From overrides to a run's steps and their ids. Whatever can be refused is refused here."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from pathlib import Path

from ablatory.config.components import BUILT_IN, own_targets
from ablatory.config.compose import Composer
from ablatory.config.overrides import Override
from ablatory.config.schema import RunConfig
from ablatory.config.sources import check_keywords
from ablatory.corpora.corpus import Corpus, open_corpus
from ablatory.files import Json, digest
from ablatory.metrics import Conventions, conventions_for
from ablatory.pipeline.parent import find_parent
from ablatory.pipeline.provenance import code_fingerprints, own_modules
from ablatory.pipeline.steps import KINDS
from ablatory.pipeline.steps.job import Request
from ablatory.pipeline.store import Store


@dataclass(frozen=True, eq=False)
class Step:
    kind: str
    id: str
    settings: Json
    inputs: list["Step"]
    code: dict[str, str]
    config: RunConfig
    """Of one of the runs that share the step. They agree on all that it reads."""
    parent: Path | None


@dataclass(frozen=True, eq=False)
class Run:
    config: RunConfig
    overrides: list[Override]
    steps: list[Step]

    @property
    def id(self) -> str:
        return "r" + self.steps[-1].id.removeprefix("score-")


class Planner:
    def __init__(self, composer: Composer, store: Store) -> None:
        self.composer = composer
        self.store = store
        self._corpora: dict[str, tuple[Corpus, Conventions]] = {}
        self._steps: dict[str, Step] = {}
        roots = composer.import_roots
        self._own_modules = cache(lambda targets: own_modules(targets, roots))
        self._check_keywords = cache(partial(check_keywords, roots=roots))
        self._code = cache(lambda kind, targets: code_fingerprints(kind, targets, roots))

    def plan(self, overrides: Sequence[Override]) -> Run:
        config = self.composer.compose(overrides)
        parent = find_parent(config, overrides, self.store)
        config = parent.adopt(config) if parent else config
        corpus, conventions = self._corpus(config)
        self._check_arguments(config, conventions)
        request = Request(config, corpus, conventions, parent.digests if parent else None)

        steps: dict[str, Step] = {}
        for name, kind in KINDS.items():
            settings = kind.settings(request)
            targets = tuple(sorted(set(own_targets(settings))))
            if targets:
                settings["own_modules"] = self._own_modules(targets)
            inputs = [steps[needed] for needed in kind.INPUTS]
            step_id = f"{name}-{digest([name, kind.VERSION, settings, [x.id for x in inputs]])}"
            code, trained = self._code(name, targets), parent.trained if parent else None
            step = Step(name, step_id, settings, inputs, code, config, trained)
            steps[name] = self._steps.setdefault(step_id, step)
        return Run(config, list(overrides), list(steps.values()))

    def _check_arguments(self, config: RunConfig, conventions: Conventions) -> None:
        """A search or a metric must not find fault with its settings after training."""
        for key, component in config.components().items():
            if component.target not in BUILT_IN:
                self._check_keywords(component.target, tuple(component.arguments()), key)
            elif key.startswith("metrics.") and any(component.arguments().values()):
                component.build(conventions)

    def _corpus(self, config: RunConfig) -> tuple[Corpus, Conventions]:
        data = config.data
        key = data.model_dump_json()
        if key not in self._corpora:
            corpus = open_corpus(data)
            sample = [target for _, target in islice(corpus.valid, 1000)]
            self._corpora[key] = corpus, conventions_for(data.target, data.tokenized, sample)
        return self._corpora[key]
