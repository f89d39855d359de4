"""What is settled and checked about a pretrained model before any step runs."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import cast

from ablatory.config.overrides import Override
from ablatory.config.settings import validate
from ablatory.errors import InputError, require
from ablatory.files import Json, user_path
from ablatory.hyperparameters import Pretrained, is_pretrained
from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.text.hub import find_revision, read_config
from ablatory.text.hub_languages import choose_codes, corpus_languages
from ablatory.text.hub_vocabulary import KEY, HubVocabulary
from ablatory.text.languages import base, language_of
from ablatory.text.parallel import Split
from ablatory.text.symbols import RESERVED

OWN_PARTS = ("attention", "positions", "encoder", "norm", "feed_forward")
T5_TYPES = ("t5", "mt5", "umt5", "longt5")
T5_RATE, OTHER_RATE, LORA_FACTOR = 3e-4, 5e-5, 10
OTHER_SCALE = ("SGD", "Adafactor")
"""The packaged optimisers whose rates have nothing to do with Adam's."""
UNKNOWN_SHARE = 0.005
"""A tokenizer that lacks more of the targets' tokens than this is worth a warning."""


def without_own_parts(tree: Json) -> Json:
    """Return the composed groups without those whose place a pretrained model takes."""
    if not is_pretrained(tree.get("model")):
        return tree
    rest = {group: values for group, values in tree.items() if group not in OWN_PARTS}
    return rest | {"tokenizer": {"kind": "pretrained", "vocab_size": None}}


def refuse_own_parts(overrides: Sequence[Override]) -> None:
    for override in overrides:
        if (override.key, override.value) == ("preset", "fast"):
            raise InputError("preset=fast is for the packaged models, and not for model=pretrained")
        if override.group in (*OWN_PARTS, "tokenizer"):
            raise InputError(
                f"{override.key} does not apply to model=pretrained, which has its own "
                f"{override.group}; in a study file, set it in the other rows alone"
            )


def settle_rate(tree: Json) -> None:
    """Put the usual rate of the model's family in place of `optim.lr=auto`."""
    if not is_pretrained(tree.get("model")):
        return
    if tree["model"]["name"] is None:
        raise InputError("model=pretrained needs model.name, such as google-t5/t5-small")
    model = validate(Pretrained, tree["model"], "model")
    require("transformers", "model=pretrained", extra="huggingface")
    if model.lora_rank:
        require("peft", "model.lora_rank", extra="huggingface")
    if tree["optim"]["lr"] == "auto":
        if (name := str(tree["optim"].get("_target_")).rpartition(".")[2]) in OTHER_SCALE:
            raise InputError(f"no usual rate is known for fine-tuning with {name}; set optim.lr")
        is_t5 = _family(user_path(model.name).absolute(), model.name, model.revision) in T5_TYPES
        rate = (T5_RATE if is_t5 else OTHER_RATE) * (LORA_FACTOR if model.lora_rank else 1)
        tree["optim"]["lr"] = float(f"{rate:.3g}")


class Preflight:
    """Asks the hub once about each model, so that all runs of a command get one revision."""

    def __init__(self) -> None:
        self._revision, self._vocabulary = cache(find_revision), cache(_vocabulary)
        self._check_network, self._unknown_share = cache(_check_network), cache(_unknown_share)

    def pins(self, config: RunConfig, train: Split) -> list[Override]:
        """Return the overrides that spell out the revision, the prefix and the languages."""
        model = cast(Pretrained, config.pretrained)
        revision = self._revision(model.name, KEY, model.revision)
        languages = corpus_languages(config.data, train)
        values = {"revision": revision, **choose_codes("model", model, revision, languages)}
        if model.prefix is None:
            tasks = read_config(model.name, KEY, revision).get("task_specific_params") or {}
            if prefix := _prefix(tasks, config.data.task, languages):
                values["prefix"] = prefix
        return [Override(f"model.{x}", y) for x, y in values.items() if getattr(model, x) != y]

    def check(self, config: RunConfig, valid: Split) -> Iterator[str]:
        """Refuse what the network cannot do, and yield warnings. This imports torch."""
        model = cast(Pretrained, config.pretrained)
        vocabulary = self._vocabulary(model.untouched().model_dump_json())
        self._check_network(model.model_dump_json(), vocabulary)
        _check_length(vocabulary, config.data.max_length)
        if config.trainer.precision == "16-mixed" and vocabulary.config.model_type in T5_TYPES:
            raise InputError("T5 overflows in float16; set trainer.precision=bf16-mixed or 32-true")
        if config.data.tokenized:
            yield "A pretrained model expects raw, cased text, and data.tokenized is true."
        if (share := self._unknown_share(vocabulary, valid)) > UNKNOWN_SHARE:
            yield (
                f"The tokenizer of {model.name} lacks {share:.1%} of the tokens in the validation "
                "targets, so the model cannot write those."
            )


@cache
def _family(place: Path, name: str, revision: str | None) -> str | None:
    """Ask once for all runs. `place` tells apart the folders that one relative name may mean."""
    pinned = None if place.is_dir() else find_revision(name, KEY, revision)
    return read_config(name, KEY, pinned).get("model_type")


def _prefix(tasks: Json, task: str, languages: Sequence[Sequence[str]]) -> str | None:
    """Return the prefix that the checkpoint names for this task, as T5's does."""
    codes = (base(language_of(names[0]) or "") if names else "" for names in languages)
    name = task if task == "summarization" else "translation_{}_to_{}".format(*codes)
    return str(tasks.get(name, {}).get("prefix") or "") or None


def _vocabulary(settings: str) -> HubVocabulary:
    return HubVocabulary.of(Pretrained.model_validate_json(settings))


def _unknown_share(vocabulary: HubVocabulary, valid: Split) -> float:
    targets = [target for _, target in islice(valid, 1000)]
    tokens = [x - RESERVED for line in vocabulary.encode_targets(targets, []) for x in line[:-1]]
    return tokens.count(vocabulary.tokenizer.unk_token_id) / max(1, len(tokens))


def _check_network(settings: str, vocabulary: HubVocabulary) -> None:
    from ablatory.models.pretrained.network import check_settings

    check_settings(vocabulary.config, Pretrained.model_validate_json(settings))


def _check_length(vocabulary: HubVocabulary, limit: int) -> None:
    """Refuse sequences that would run off the end of the model's table of positions."""
    if not (positions := getattr(vocabulary.config, "max_position_embeddings", None)):
        return
    source, target = (
        sum(map(len, frame)) for frame in (vocabulary.source_frame(), vocabulary.target_frame())
    )
    most = (
        (positions - source) // 2 if vocabulary.is_causal else positions - max(source, target + 1)
    )
    if limit > most:
        name = vocabulary.settings.name
        raise InputError(f"{name} has {positions} positions; set data.max_length={most} or less")
