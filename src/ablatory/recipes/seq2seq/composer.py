"""Composes the packaged groups of a sequence-to-sequence run."""

from collections.abc import Sequence
from pathlib import Path
from types import MappingProxyType

from ablatory.config.compose import Composer
from ablatory.config.overrides import Override
from ablatory.config.places import packaged
from ablatory.config.settings import validate
from ablatory.files import Json
from ablatory.hyperparameters import is_pretrained
from ablatory.recipes.seq2seq import budget, pretrained
from ablatory.recipes.seq2seq.checks import check_config
from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.text.settings import USUAL_VOCABULARY


class Seq2SeqComposer(Composer[RunConfig]):
    primary = "ablatory"
    presets = ("data", "model", "task", "preset")
    lists = ("metrics", "callbacks")
    limits = budget.LIMITS
    hints = MappingProxyType(
        {
            "data.pairs": "to train on a part of a corpus, set data.fraction",
            "search.beam_size": "add search=beam",
        }
    )
    shorthands = MappingProxyType(
        {"model.layers": ("model.encoder_layers", "model.decoder_layers")}
    )

    def __init__(self, config_dirs: Sequence[str | Path] = ()) -> None:
        super().__init__(RunConfig, config_dirs)

    def folders_of(self, group: str) -> list[Path]:
        return [*self.own_dirs, packaged("conf")]

    def is_open(self, key: str) -> bool:
        return f"{key}.".startswith(("data.tests.", "data.mix."))

    def choices(self, overrides: Sequence[Override]) -> list[Override]:
        """Count a task as a group too, since it brings its metrics and its settings."""
        tasks = [Override("task", each.value) for each in overrides if each.key == "data.task"]
        return [*super().choices(overrides), *tasks]

    def left_to_corpus(self, overrides: Sequence[Override]) -> list[str]:
        """Return the keys whose values the size of the corpus decides."""
        return budget.left_open(self.with_values(*self._split(overrides)))

    def settle(self, tree: Json) -> None:
        budget.settle_as_usual(tree)

    def check(self, tree: Json) -> RunConfig:
        _settle_vocabulary(tree)
        pretrained.settle_rate(tree)
        return check_config(tree)

    def check_written(self, tree: Json) -> None:
        for component in validate(RunConfig, tree).components().values():
            component.arguments()

    def groups(self, choices: Sequence[Override]) -> Json:
        tree, optim = super().groups(choices), [x for x in choices if x.key == "optim"]
        if optim:  # what a model or a preset brings is meant for Adam and Muon
            alone = super().groups(optim)["optim"]
            if is_pretrained(tree["model"]) and "betas" not in alone:
                del tree["optim"]["betas"]
            elif str(alone.get("_target_")).rpartition(".")[2] in pretrained.OTHER_SCALE:
                brought = super().groups([x for x in choices if x.key in ("model", "preset")])
                if tree["optim"]["lr"] == brought["optim"]["lr"]:
                    tree["optim"]["lr"] = alone["lr"]
        return pretrained.without_own_parts(tree)

    def check_overrides(self, tree: Json, overrides: Sequence[Override]) -> None:
        if is_pretrained(tree.get("model")):
            pretrained.refuse_own_parts(overrides)


def _settle_vocabulary(tree: Json) -> None:
    """`auto` is left to the planner only for the user's own files, which it has to read."""
    tokenizer, data = tree.get("tokenizer"), tree.get("data")
    is_auto = isinstance(tokenizer, dict) and tokenizer.get("vocab_size") == "auto"
    if is_auto and isinstance(data, dict) and data.get("name") != "files":
        tree["tokenizer"]["vocab_size"] = USUAL_VOCABULARY
