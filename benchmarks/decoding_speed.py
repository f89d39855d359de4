"""Our searches against transformers' and CTranslate2's, in turns on one pinned core.

All decode the same untrained weights of the reference workload in float32, from 15 tokens to 15
tokens, and their greedy outputs must agree. The peers come with the `benchmark` extra.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from itertools import chain
from statistics import median
from typing import Any

import torch
from tables import print_table
from torch import Tensor
from twins import as_pegasus
from workload import VOCABULARY, config_of, pin_to_one_core

from ablatory.models import Seq2Seq, build_model
from ablatory.search import Beam, CTranslate2, Greedy
from ablatory.search.translate import translate
from ablatory.text.symbols import BOS, EOS, PAD, RESERVED
from ablatory.training.hardware import choose_device, name_of, tune_process

LENGTH, SECONDS = 15, 0.3
CASES = [(1, 1), (1, 4), (64, 1), (64, 4)]
System = Callable[[Tensor, int], list[list[int]]]
"""Of the sources and the beam's size."""


def ours(model: Seq2Seq, source: Tensor, beam: int) -> list[list[int]]:
    """The step that writes the end token is the fifteenth."""
    limits = {"max_ratio": 0, "max_extra": LENGTH - 1}
    search = Greedy(**limits) if beam == 1 else Beam(beam, 1.0, **limits)
    return translate(model, search, source.tolist(), LENGTH)


def compiled(
    searches: dict[int, CTranslate2], model: Seq2Seq, source: Tensor, beam: int
) -> list[list[int]]:
    return translate(model, searches[beam], source.tolist(), LENGTH)


def transformers(model: Any, source: Tensor, beam: int) -> list[list[int]]:
    with torch.inference_mode():
        found = model.generate(
            source := source.to(model.device),
            attention_mask=source != PAD,
            num_beams=beam,
            min_new_tokens=LENGTH,
            max_new_tokens=LENGTH,
            forced_eos_token_id=None,
            suppress_tokens=[PAD, BOS],
            use_cache=True,
        )
    return found[:, 1:].tolist()  # type: ignore[no-any-return]


def ctranslate2(translator: Any, source: Tensor, beam: int) -> list[list[int]]:
    found = translator.translate_batch(
        [list(map(str, row[:-1])) for row in source.tolist()],  # it adds the end token
        beam_size=beam,
        max_decoding_length=LENGTH,
    )
    return [list(map(int, each.hypotheses[0])) for each in found]


def sources(count: int) -> Tensor:
    tokens = torch.randint(RESERVED, VOCABULARY, (count, LENGTH))
    tokens[:, -1] = EOS
    return tokens


def lively(model: Seq2Seq) -> Seq2Seq:
    """A fresh model repeats one token whatever its layers do, and would agree with any twin."""
    for each in chain(model.encoder.layers.parameters(), model.decoder.layers.parameters()):  # type: ignore[union-attr]
        each.data = 4 * each.data if each.dim() > 1 else each.data + 0.1 * torch.randn_like(each)
    return model


def check_agreement(systems: dict[str, System], most_differing: int) -> None:
    source = sources(64)
    expected = systems["ablatory"](source, 1)
    if len(set(map(tuple, expected))) < 32 or {len(row) for row in expected} != {LENGTH - 1}:
        raise SystemExit("the outputs are too much alike, or too short")
    for name, system in ((x, y) for x, y in systems.items() if not x.endswith("int8")):
        pairs = zip(system(source, 1), expected, strict=True)
        if sum(row[: LENGTH - 1] != wanted for row, wanted in pairs) > most_differing:
            raise SystemExit(f"{name} decodes other tokens")


def rate(decode: Callable[[], list[list[int]]]) -> float:
    sentences, started = 0, time.perf_counter()
    while time.perf_counter() - started < SECONDS:
        sentences += len(decode())
    return sentences / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--trainer", choices=["cpu", "gpu"], default="cpu")
    asked = parser.parse_args()
    if on_cpu := asked.trainer == "cpu":
        pin_to_one_core()
    tune_process(threads=1)
    torch.manual_seed(0)
    device = choose_device(asked.trainer)
    model = lively(build_model(config := config_of(), VOCABULARY).eval())
    systems: dict[str, System] = {"ablatory": partial(ours, model)}
    if find_spec("transformers"):
        systems["transformers"] = partial(transformers, as_pegasus(model, config).to(device))
    if find_spec("ctranslate2") and on_cpu:
        for kind in ("float32", "int8"):
            searches = {x: CTranslate2(x, 1.0, kind, 0, LENGTH) for x in (1, 4)}
            systems[f"`search=ctranslate2`, {kind}"] = partial(compiled, searches, model)
            systems[f"CTranslate2 alone, {kind}"] = partial(
                ctranslate2, searches[1].engine(model, LENGTH)
            )
    model.to(device)
    check_agreement(systems, most_differing=0 if on_cpu else 2)  # a GPU may turn a near tie

    rates = defaultdict(list)
    for _ in range(asked.rounds):
        for batch, beam in CASES:
            for name, system in systems.items():
                rates[name, batch, beam].append(rate(partial(system, sources(batch), beam)))
    print(f"{name_of(device)}; sentences a second, median of {asked.rounds}\n")
    print_table(
        ["system", *(f"batch {batch}, beam {beam}" for batch, beam in CASES)],
        [[name, *(f"{median(rates[name, *x]):,.0f}" for x in CASES)] for name in systems],
    )


if __name__ == "__main__":
    main()
