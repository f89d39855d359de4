"""All that a model did with one sentence, as JSON."""

from collections.abc import Iterable
from itertools import chain

import torch
from torch import Tensor

from ablatory.errors import RunError
from ablatory.files import Json
from ablatory.nn.watching import CapturedActivation
from ablatory.recipes.seq2seq.inspection.labels import Labels, fitted
from ablatory.recipes.seq2seq.inspection.maps import Map, assemble
from ablatory.recipes.seq2seq.inspection.recording import Recording, record
from ablatory.recipes.seq2seq.translator import Translator

DECIMALS = 4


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

    def shown(subject: str, sightings: Iterable[CapturedActivation]) -> dict[str, Tensor]:
        return {each.name: each.values for each in sightings if each.subject == subject}

    source = shown("source", chain(recording.at_once, *recording.steps))
    output = {
        name: values[: recording.unpadded(len(values))]
        for name, values in shown("output", recording.at_once).items()
    }
    steps = [shown("output", sightings) for sightings in recording.steps]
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
