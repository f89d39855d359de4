"""An autoregressive Transformer, with its weights, as a model of CTranslate2."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from ablatory.models.seq2seq import Seq2Seq
from ablatory.nn import T5, Dot, GatedFeedForward, Learned, RMSNorm, Rotary
from ablatory.nn.attention import Attention
from ablatory.text.symbols import BOS, EOS, PAD, UNK

POSITIONS = 2048
"""The positions in an exported table of sinusoids, unless sentences may be longer."""
ACTIVATIONS = {"ReLU": "RELU", "GELU": "GELU", "SiLU": "SWISH", "Tanh": "Tanh"}


@torch.no_grad()
def convert(
    model: Seq2Seq, pieces: Sequence[str], folder: Path, max_length: int, int8: bool
) -> None:
    """Write the model to the folder. `pieces` spell its tokens."""
    from ctranslate2 import specs

    encoder: Any = model.encoder
    decoder: Any = model.decoder
    sides = specs.TransformerEncoderSpec, specs.TransformerDecoderSpec
    built = (kind(**_options(x)) for kind, x in zip(sides, (encoder, decoder), strict=True))
    spec = specs.TransformerSpec(*built)
    for ours, theirs in (encoder, spec.encoder), (decoder, spec.decoder):
        words = ours.words
        table = theirs.embeddings[0] if ours is encoder else theirs.embeddings
        table.weight = _array(words.weight if words.inputs is None else words.inputs)
        if hasattr(theirs, "position_encodings"):
            own = ours.positions
            count = len(own.table) if isinstance(own, Learned) else max(POSITIONS, max_length + 2)
            steps = torch.arange(count, device=model.device)
            nothing = words.weight.new_zeros(1, count, words.weight.size(1))
            theirs.position_encodings.encodings = _array(own.embed(nothing, steps, steps)[0])
        if hasattr(theirs, "layer_norm"):
            _norm(theirs.layer_norm, ours.norm)
        for layer, other in zip(ours.layers, theirs.layer, strict=True):
            _layer(other, layer)
    spec.decoder.projection.weight = _array(decoder.words.weight)
    spec.decoder.projection.bias = np.zeros(len(pieces), np.float32)
    spec.decoder.projection.bias[[PAD, BOS]] = -1e4  # no search of ours writes them
    spec.register_source_vocabulary(list(pieces))
    spec.register_target_vocabulary(list(pieces))
    spec.config.bos_token = spec.config.decoder_start_token = pieces[BOS]
    spec.config.eos_token, spec.config.unk_token = pieces[EOS], pieces[UNK]
    spec.config.add_source_eos = True
    spec.config.layer_norm_epsilon = _norm_of(encoder.layers[0].around_attention).eps
    spec.validate()
    spec.optimize(quantization="int8" if int8 else None)
    spec.save(str(folder))


def _options(stack: Any) -> dict[str, Any]:
    from ctranslate2.specs import Activation

    layer, shape = stack.layers[0], stack.positions.shape
    is_gated = isinstance(layer.feed_forward, GatedFeedForward)
    activation = layer.feed_forward.activation if is_gated else layer.feed_forward[1]
    options = {
        "num_layers": len(stack.layers),
        "num_heads": shape.heads,
        "pre_norm": shape.norm == "pre",
        "activation": Activation[ACTIVATIONS[type(activation).__name__]],
        "ffn_glu": is_gated,
        "rms_norm": isinstance(_norm_of(layer.around_attention), RMSNorm),
        "relative_attention_bias": isinstance(stack.positions, T5),
        "num_heads_kv": shape.kv_heads,
        "head_dim": shape.head_width,
    }
    if isinstance(stack.positions, Rotary):
        options |= {"rotary_dim": shape.key_width, "rotary_base": stack.positions.base}
    return options


def _layer(spec: Any, layer: Any) -> None:
    own = layer.attention
    _attention(spec.self_attention, own, layer.around_attention, [own.query, own.key, own.value])
    if isinstance(positions := own.positions, T5):
        spec.self_attention.relative_attention_bias = _array(
            positions.shape.width**0.5 * positions.table.T
        )
        spec.self_attention.relative_attention_max_distance = np.int32(positions.max_distance)
    if cross := getattr(layer, "cross_attention", None):
        around = layer.around_cross_attention
        _attention(spec.attention, cross, around, [cross.query], [cross.key, cross.value])
    _norm(spec.ffn.layer_norm, _norm_of(layer.around_feed_forward))
    if isinstance(sublayer := layer.feed_forward, GatedFeedForward):
        _linear(spec.ffn.linear_0_noact, sublayer.up)
        sublayer = sublayer.gate, None, sublayer.down
    _linear(spec.ffn.linear_0, sublayer[0])
    _linear(spec.ffn.linear_1, sublayer[2])


def _attention(spec: Any, attention: Attention, around: Any, *joined: list[nn.Linear]) -> None:
    _norm(spec.layer_norm, _norm_of(around))
    for linear, layers in zip(spec.linear, [*joined, [attention.output]], strict=True):
        _linear(linear, *layers)
    spec.queries_scale = np.float32(cast(Dot, attention.score).dot_scale)


def _norm_of(residual: Any) -> Any:
    return residual.after if isinstance(residual.before, nn.Identity) else residual.before


def _norm(spec: Any, norm: Any) -> None:
    spec.gamma = _array(norm.weight)
    if not isinstance(norm, RMSNorm):
        spec.beta = np.zeros_like(spec.gamma) if norm.bias is None else _array(norm.bias)


def _linear(spec: Any, *layers: nn.Linear) -> None:
    spec.weight = _array(torch.cat([each.weight for each in layers]))
    if layers[0].bias is not None:
        spec.bias = _array(torch.cat([each.bias for each in layers]))


def _array(tensor: Tensor) -> Any:
    return tensor.detach().float().cpu().contiguous().numpy()
