"""One of our Transformers, with its weights, as a model of transformers and of CTranslate2."""

from pathlib import Path
from typing import Any

import torch
from pegasus import pegasus
from torch import Tensor, nn

from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.text.symbols import BOS, EOS, UNK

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


def as_ctranslate2(model: Any, config: RunConfig, folder: Path) -> Any:
    """Its tokens are our numbers, spelt out."""
    import ctranslate2

    parts = config.own_model
    layers = parts.model.encoder_layers, parts.model.decoder_layers
    spec = ctranslate2.specs.TransformerSpec.from_config(layers, parts.attention.heads)
    words = model.decoder.words.weight.data
    for each in spec.encoder.embeddings[0], spec.decoder.embeddings, spec.decoder.projection:
        each.weight = words
    for ours, theirs in (model.encoder, spec.encoder), (model.decoder, spec.decoder):
        theirs.position_encodings.encodings = waves(ours)
        _norm(theirs.layer_norm, ours.norm)
        for layer, other in zip(ours.layers, theirs.layer, strict=True):
            _layer(other, layer)
    spec.register_source_vocabulary(names := list(map(str, range(len(words)))))
    spec.register_target_vocabulary(names)
    spec.config.bos_token = spec.config.decoder_start_token = str(BOS)
    spec.config.eos_token = str(EOS)
    spec.config.unk_token = str(UNK)
    spec.config.layer_norm_epsilon = 1e-5
    spec.validate()
    spec.optimize()
    spec.save(str(folder))
    return ctranslate2.Translator(str(folder), compute_type="float32", intra_threads=1)


def _layer(spec: Any, layer: Any) -> None:
    own = layer.attention
    _norm(spec.self_attention.layer_norm, layer.around_attention.before)
    _linear(spec.self_attention.linear[0], own.query, own.key, own.value)
    _linear(spec.self_attention.linear[1], own.output)
    if cross := getattr(layer, "cross_attention", None):
        _norm(spec.attention.layer_norm, layer.around_cross_attention.before)
        _linear(spec.attention.linear[0], cross.query)
        _linear(spec.attention.linear[1], cross.key, cross.value)
        _linear(spec.attention.linear[2], cross.output)
    _norm(spec.ffn.layer_norm, layer.around_feed_forward.before)
    _linear(spec.ffn.linear_0, layer.feed_forward[0])
    _linear(spec.ffn.linear_1, layer.feed_forward[2])


def _norm(spec: Any, norm: nn.LayerNorm) -> None:
    spec.gamma, spec.beta = norm.weight.data, norm.bias.data


def _linear(spec: Any, *layers: nn.Linear) -> None:
    spec.weight = torch.cat([each.weight.data for each in layers])
    spec.bias = torch.cat([each.bias.data for each in layers])
