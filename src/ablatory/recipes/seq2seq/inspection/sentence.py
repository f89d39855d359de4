"""All that a model did with one sentence, as JSON."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import torch
from torch import Tensor

from ablatory.errors import RunError
from ablatory.files import Json
from ablatory.nn.watching import CapturedActivation
from ablatory.recipes.seq2seq.inspection.maps import Map, assemble
from ablatory.recipes.seq2seq.inspection.recording import Recording, record
from ablatory.recipes.seq2seq.translator import Translator
from ablatory.text.pretokenized import Pieces
from ablatory.text.symbols import BLANK, BOS, EOS, RESERVED, SPELLINGS
from ablatory.text.tokenizer import Tokenizer
from ablatory.text.vocabulary import Vocabulary

BLANK_LABEL = "∅"
DECIMALS = 4


@dataclass(frozen=True)
class Labels:
    source: list[str]
    written: list[str]
    """What each step or slot wrote."""
    read: list[str]
    """What stands at the decoder's own keys: a step is given the token before its own."""

    @classmethod
    def of(cls, recording: Recording, vocabulary: Vocabulary, text: str) -> "Labels":
        def spell(tokens: Sequence[int]) -> list[str]:
            if isinstance(vocabulary, Tokenizer | Pieces):
                return vocabulary.pieces(tokens, text)
            return [SPELLINGS[x] if x < RESERVED else vocabulary.decode([x]) for x in tokens]

        source = recording.source
        if not isinstance(vocabulary, Tokenizer | Pieces):  # a point goes by its number
            source = [*range(RESERVED, RESERVED + len(source) - 1), EOS]
        if recording.steps:
            output = recording.output
            return cls(spell(source), spell([*output, EOS]), spell([BOS, *output]))
        slots = recording.slots or []
        pairs = zip(slots, spell(slots), strict=True)
        written = [BLANK_LABEL if token == BLANK else piece for token, piece in pairs]
        return cls(spell(source), written, written)


def fitted(labels: list[str], count: int) -> list[str]:
    """Return the labels if there are `count` of them, and else numbered positions."""
    return labels if len(labels) == count else [f"#{number + 1}" for number in range(count)]


def examine(translator: Translator, text: str) -> Json:
    model, [source] = translator.model, translator.encode([text])
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(translator.seed)  # a search may sample
        recording = record(model, translator.search, source, translator.max_length)
    labels = Labels.of(recording, translator.tokenizer, text)
    # A lone key, such as the summary under `attention=none`, has all the weight: that is no map.
    maps = [x for x in assemble(model, recording) if x.weights.size(2) > 1 or not x.over_source]
    return {
        "source": text,
        "output": translator.tokenizer.decode(recording.output, text),
        "stepwise": bool(recording.steps),
        "source_tokens": labels.source,
        "output_tokens": labels.written,
        **_by_token(recording),
        "attention": [_described(each, recording, labels) for each in maps],
    }


def _described(found: Map, recording: Recording, labels: Labels) -> Json:
    weights, queries, keys = found.weights, labels.source, labels.source
    if found.kind != "encoder":
        queries, keys = labels.written, labels.source if found.over_source else labels.read
        rows, columns = map(recording.unpadded, weights.shape[1:])
        weights = weights[:, :rows] if found.over_source else weights[:, :rows, :columns]
    return {
        "kind": found.kind,
        "layer": found.layer,
        "pass": found.turn,
        "module": found.path,
        "over": "source" if found.over_source else "output",
        "queries": fitted(queries, weights.size(1)),
        "keys": fitted(keys, weights.size(2)),
        "weights": _numbers(weights),
    }


def _by_token(recording: Recording) -> Json:
    """What was shown for each token, such as fertilities. Of several passes, the last counts."""

    def shown(subject: str, activations: Iterable[CapturedActivation]) -> dict[str, Tensor]:
        return {each.name: each.values for each in activations if each.subject == subject}

    source = shown("source", chain(recording.at_once, *recording.steps))
    output = {
        name: values[: recording.unpadded(len(values))]
        for name, values in shown("output", recording.at_once).items()
    }
    steps = [shown("output", activations) for activations in recording.steps]
    for name in dict.fromkeys(chain(*steps)):
        output[name] = torch.stack([step[name][-1] for step in steps if name in step])
    return {
        "source_values": {name: _numbers(values) for name, values in source.items()},
        "output_values": {name: _numbers(values) for name, values in output.items()},
    }


def _numbers(values: Tensor) -> list[object]:
    if not values.isfinite().all():
        raise RunError("the model computes numbers that are not finite for this input")
    if values.is_floating_point():
        values = values.double().round(decimals=DECIMALS)
    return values.tolist()
