"""One of our Transformers, with its weights, as a model of transformers."""

from typing import Any

import torch
from pegasus import pegasus
from torch import Tensor

from ablatory.recipes.seq2seq.config import RunConfig

LONGEST = 1024


def waves(stack: Any) -> Tensor:
    nothing = torch.zeros(1, LONGEST, stack.words.weight.size(1))
    return stack.positions.embed(nothing, None, torch.arange(LONGEST))[0]  # type: ignore[no-any-return]


def as_pegasus(model: Any, config: RunConfig) -> Any:
    twin: Any = pegasus(config, len(model.decoder.words.weight), eager=False).eval()
    for ours, theirs in (model.encoder, twin.model.encoder), (model.decoder, twin.model.decoder):
        theirs.embed_positions.weight.data = waves(ours)
        pairs = [(ours.words, theirs.embed_tokens), (ours.norm, theirs.layer_norm)]
        for layer, other in zip(ours.layers, theirs.layers, strict=True):
            pairs += [
                (layer.feed_forward[0], other.fc1),
                (layer.feed_forward[2], other.fc2),
                (layer.around_feed_forward.before, other.final_layer_norm),
            ]
            for name, theirs_name in (
                ("attention", "self_attn"),
                ("cross_attention", "encoder_attn"),
            ):
                if hasattr(layer, name):
                    attention, twins = getattr(layer, name), getattr(other, theirs_name)
                    norm = getattr(layer, f"around_{name}").before
                    pairs += [
                        (norm, getattr(other, f"{theirs_name}_layer_norm")),
                        (attention.query, twins.q_proj),
                        (attention.key, twins.k_proj),
                        (attention.value, twins.v_proj),
                        (attention.output, twins.out_proj),
                    ]
        for source, copy in pairs:
            copy.load_state_dict(source.state_dict())
    return twin
