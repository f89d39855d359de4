"""Loading a network of transformers, and choosing which of its weights are trained."""

import inspect
import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import Any

import torch
from torch import nn

from ablatory.errors import InputError, unknown
from ablatory.hyperparameters import Pretrained
from ablatory.text.hub import find_revision, load_pretrained
from ablatory.text.hub_vocabulary import KEY

DROPOUT_RATE = re.compile(r"dropout|pdrop")


def load_network(settings: Pretrained) -> Any:
    name, revision = settings.name, find_revision(settings.name, KEY, settings.revision)
    config = load_pretrained("AutoConfig", name, KEY, revision)
    for key, value in config.to_dict().items() if settings.dropout is not None else ():
        if DROPOUT_RATE.search(key) and type(value) in (int, float):
            setattr(config, key, settings.dropout)
    # The default type is the checkpoint's, in which small updates would be rounded away.
    options = {"config": config, "dtype": torch.float32, "output_loading_info": True}
    network, loaded = load_pretrained(_auto_class(config, name), name, KEY, revision, **options)
    if missing := sorted(loaded["missing_keys"]):
        raise InputError(f"{KEY}={name} has no weights for {missing[0]}, so it cannot write text")
    return network


def check_settings(config: Any, settings: Pretrained) -> None:
    """Refuse what would fail in a worker, by trying it on the network without its weights."""
    import transformers

    with torch.device("meta"):
        network = getattr(transformers, _auto_class(config, settings.name)).from_config(config)
        cache_keyword(network)
        adapt(network, settings)


def arguments_of(network: Any) -> Collection[str]:
    return inspect.signature(network.forward).parameters


def cache_keyword(network: Any) -> str:
    """Return its name for the decoding cache, which depends on the version of transformers."""
    for name in filter(arguments_of(network).__contains__, ("cache", "past_key_values")):
        return name
    raise InputError(f"{type(network).__name__} keeps no cache, so no search can run it")


def adapt(network: Any, settings: Pretrained) -> Any | None:
    """Add any adapters and freeze, in place. Return peft's wrapper, which can merge them."""
    wrapper = _add_lora(network, settings) if settings.lora_rank else None
    named = list(network.named_parameters(remove_duplicate=False))
    for pattern in settings.freeze:
        found = [each for name, each in named if fnmatchcase(f".{name}.", f"*.{pattern}.*")]
        if not found:
            parts = {part for name, _ in named for part in name.split(".") if not part.isdigit()}
            raise unknown("part for model.freeze", pattern, parts)
        for parameter in found:
            parameter.requires_grad_(False)
    if not any(each.requires_grad for _, each in named):
        raise InputError(
            "model.freeze leaves nothing to train; for an untrained row, set trainer.max_steps=0"
        )
    return wrapper


def _auto_class(config: Any, name: str) -> str:
    import transformers

    kind = type(config)
    if config.is_encoder_decoder and kind in transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING:
        return "AutoModelForSeq2SeqLM"
    # BERT and its kin load as causal models too, but would read the words that they predict.
    is_masked = kind in transformers.MODEL_FOR_MASKED_LM_MAPPING
    is_causal = kind in transformers.MODEL_FOR_CAUSAL_LM_MAPPING and not config.is_encoder_decoder
    if is_causal and (not is_masked or getattr(config, "is_decoder", False)):
        return "AutoModelForCausalLM"
    raise InputError(
        f"{KEY}={name} is a {config.model_type} model, which does not write text from text; "
        "choose a sequence-to-sequence or a causal one"
    )


def _add_lora(network: Any, settings: Pretrained) -> Any:
    from peft import LoraConfig, get_peft_model
    from peft.utils import TRANSFORMERS_MODELS_TO_LORA_TARGET_MODULES_MAPPING as USUAL_TARGETS
    from transformers.pytorch_utils import Conv1D

    # An adapter on the output layer would, once merged, change the embeddings that are tied to it.
    layers = {
        name: module
        for name, module in network.named_modules()
        if isinstance(module, nn.Linear | Conv1D) and module is not network.get_output_embeddings()
    }
    targets = settings.lora_targets or USUAL_TARGETS.get(network.config.model_type) or ["*"]
    chosen: list[str] = []
    for target in targets:
        pattern = "*" if target == "all-linear" else target
        if not (found := [name for name in layers if fnmatchcase(f".{name}", f"*.{pattern}")]):
            known = {name.rpartition(".")[2] for name in layers}
            raise unknown("layer for model.lora_targets", target, known)
        chosen += found
    lora = LoraConfig(
        r=settings.lora_rank,
        lora_alpha=settings.lora_alpha,
        target_modules=chosen,
        fan_in_fan_out=isinstance(layers[chosen[0]], Conv1D),
    )
    return get_peft_model(network, lora)
