"""The config of a sequence-to-sequence run."""

from functools import cache
from typing import Annotated, Literal

import yaml
from pydantic import Field

from ablatory.config.components import Component
from ablatory.config.places import packaged
from ablatory.config.schema import Config
from ablatory.config.settings import Count, Natural, Settings, validate
from ablatory.errors import InputError, unknown
from ablatory.files import Json
from ablatory.hyperparameters import Pretrained, TrainingConfig
from ablatory.text.settings import Files

DRAFTER_KEYS = ("drafter", "overrides")
GIVEN_TO_A_SEARCH = frozenset(["teacher_model", "drafter", "utility"])


class Teacher(Settings):
    """Each kind's YAML file has only the keys that apply to it."""

    kind: Literal["none", "at", "run", "files", "huggingface"]
    overrides: Json | None = None
    seed: Natural | None = None
    id: str | None = None
    train: Files | None = None
    name: str | None = None
    prefix: str = ""
    src_lang: str | None = None
    tgt_lang: str | None = None
    distil: bool = True
    beam_size: Count = 1
    engine: Literal["torch", "ctranslate2", "ctranslate2_int8"] = "torch"
    init_encoder: bool = False
    word_weight: Annotated[float, Field(ge=0, le=1)] = 0.0

    @property
    def distils(self) -> bool:
        return self.kind != "none" and self.distil

    @property
    def is_model(self) -> bool:
        """Whether it is one of our own models, whose weights and probabilities can be used."""
        return self.kind in ("at", "run")


class Search(Component):
    """Its class is given the drafter's model, in place of the keys that name that."""

    @property
    def drafter(self) -> Json:
        """The stored run that drafts or the overrides that make it, by key, if there is one."""
        given = (self.model_extra or {}) if "drafter" in self.needs else {}
        return {key: given[key] for key in DRAFTER_KEYS if given.get(key) is not None}

    @property
    def stands_alone(self) -> bool:
        """Whether it needs no teacher, drafter or metric."""
        return GIVEN_TO_A_SEARCH.isdisjoint(self.needs)

    @property
    def is_compiled(self) -> bool:
        """Whether CTranslate2 runs the model, in place of torch."""
        return self.target == "ablatory.search.CTranslate2"

    def described(self) -> Json:
        """Return what tells it from other searches: its identity, with what names its drafter."""
        return self.identity() | self.drafter

    def arguments(self, where: str = "", *, for_id: bool = False) -> Json:
        if "drafter" not in self.needs:
            return super().arguments(where, for_id=for_id)
        own = validate(Component, self.model_dump(exclude=set(DRAFTER_KEYS)))
        return own.arguments(where, for_id=for_id)


class RunConfig(Config, TrainingConfig):
    teacher: Teacher
    search: Search
    metrics: Annotated[dict[str, Component], Field(min_length=1)]

    def components(self) -> dict[str, Component]:
        """Return each class that the run builds, by its key."""
        return {
            **{key: value for key, value in self if isinstance(value, Component)},
            "decoder.validate_with": self.decoder.validate_with,
            **({"optim.schedule": x} if isinstance(x := self.optim.schedule, Component) else {}),
            **{f"callbacks.{name}": callback for name, callback in self.callbacks.items()},
            **{f"metrics.{name}": metric for name, metric in self.metrics.items()},
            **({f"metrics.{self.search.arguments()['metric']}": y} if (y := self.utility) else {}),
        }

    @property
    def text_metrics(self) -> dict[str, Component]:
        """The metrics that score outputs, which are all but perplexity."""
        return {k: x for k, x in self.metrics.items() if x.target != "ablatory.metrics.Perplexity"}

    @property
    def is_untrained(self) -> bool:
        return self.trainer.max_steps == 0

    @property
    def pretrained(self) -> Pretrained | None:
        """The pretrained model's settings, without those of fine-tuning if it is untrained."""
        model = super().pretrained
        return model.untouched() if model and self.is_untrained else model

    @property
    def ignores_seed(self) -> bool:
        """Whether nothing in the run is drawn at random. A user's search may sample."""
        return self.is_untrained and not self.search.is_own

    def validation_metric(self, name: str) -> Component:
        """Return a metric for training to watch. A packaged one has the settings of its file."""
        if name in packaged_metrics():
            return packaged_metric(name, self.data.target)
        if name not in self.metrics:
            error = unknown("trainer.monitor", name, {"loss", *packaged_metrics(), *self.metrics})
            raise InputError(f"{error} (a metric of your own must be in `metrics` too)")
        return self.metrics[name]

    @property
    def utility(self) -> Component | None:
        """The metric by which the search chooses among its candidates, if it does."""
        if "utility" not in self.search.needs:
            return None
        name = str(self.search.arguments().get("metric"))
        usable = {*packaged_metrics(), *self.metrics} - {"ppl"}
        if name not in usable:
            raise unknown("search.metric", name, usable)
        return self.metrics.get(name) or packaged_metric(name, self.data.target)

    def variant(self) -> Json:
        groups = ("data", "tokenizer", "teacher", "optim", "trainer", "search")
        # Which metrics were measured makes no other row, but another way to measure one does.
        ways = {
            name: metric.identity()
            for name, metric in self.metrics.items()
            if any(metric.arguments().get(key) for key in ("tokenize", "stem"))
        }
        chosen = {x: getattr(self, x).identity() for x in groups}
        chosen["search"] = self.search.described()
        if self.decoder.finetune and self.decoder.finetuning:
            chosen["finetuning"] = self.decoder.finetuning.identity()
        return self.architecture() | chosen | self.callbacks_identity() | ways

    def callbacks_identity(self) -> Json:
        """Return the callbacks in their order, under one key, or nothing if there are none."""
        listed = [callback.identity() for callback in self.callbacks.values()]
        return {"callbacks": listed} if listed else {}


@cache
def packaged_metrics() -> dict[str, Json]:
    files = sorted(packaged("conf").glob("metrics/*.yaml"))
    return {file.stem: yaml.safe_load(file.read_bytes())[file.stem] for file in files}


def packaged_metric(name: str, language: str | int | None, **changes: object) -> Component:
    """Return a metric as its file describes it, without waiting for Hydra."""
    values = packaged_metrics()[name] | changes
    return validate(Component, values | ({"language": language} if "language" in values else {}))
