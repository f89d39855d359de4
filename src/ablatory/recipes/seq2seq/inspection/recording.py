"""Decodes one source, and keeps what the model showed on the way to the output that won."""

import inspect
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from ablatory.errors import InputError
from ablatory.models import Seq2Seq, Stepwise
from ablatory.nn.watching import CapturedActivation, show_attention, watching
from ablatory.search import Search, translate
from ablatory.text.symbols import BOS


@dataclass(frozen=True)
class Recording:
    """What a model showed for the output that won. The values have no row dimension."""

    source: list[int]
    output: list[int]
    at_once: list[CapturedActivation]
    """The activations of whole sequences: the encoder's, and a parallel decoder's."""
    steps: list[list[CapturedActivation]]
    """A stepwise decoder's activations, for each output token and the end token."""
    slots: list[int] | None = None
    """A parallel decoder's final labels."""
    padded: int = 0
    """The slots of its longest candidate."""

    def unpadded(self, size: int) -> int:
        return len(self.slots) if self.slots and size == self.padded else size


def record(model: Seq2Seq, search: Search, source: list[int], max_length: int) -> Recording:
    with (
        _showing_torch_attention(model),
        watching(model) as log,
        _noting_calls(model.decoder, "read") as candidates,
        _noting_calls(model.decoder, "step") as stepped,
    ):
        [output] = translate(model, search, [source], max_length)
        if stepped or (isinstance(model.decoder, Stepwise) and not candidates):
            return _replay(model, source, output, log)
        return _of_winner(source, output, log, candidates)


@torch.inference_mode()
def _replay(
    model: Seq2Seq, source: list[int], output: list[int], log: list[CapturedActivation]
) -> Recording:
    """A search drops and reorders its rows, so the winner's steps are taken once more, alone."""

    def latest() -> list[CapturedActivation]:
        shown = [each._replace(values=each.values[0]) for each in log]
        log.clear()
        return shown

    log.clear()
    decoder: Stepwise[Any] = model.decoder_as(Stepwise)
    state = decoder.start(model.encoder(torch.tensor([source], device=model.device)))
    at_once, steps = latest(), []
    for token in [BOS, *output]:
        decoder.step(torch.tensor([token], device=model.device), state)
        steps.append(latest())
    return Recording(source, output, at_once, steps)


def _of_winner(
    source: list[int], output: list[int], log: list[CapturedActivation], candidates: list[list[int]]
) -> Recording:
    shown = [each for each in log if each.subject != "choice"]
    rows = max((len(each.values) for each in shown), default=1)
    choices = [int(each.values) for each in log if each.subject == "choice"]
    if rows > 1 and not choices:
        raise InputError(
            f"this search fills {rows} candidates and does not say which it keeps; "
            "call ablatory.nn.show_choice in it, or inspect with another search"
        )
    row = choices[-1] if choices else 0
    own = [each._replace(values=each.values[row if len(each.values) > 1 else 0]) for each in shown]
    if len(final := candidates[-rows:]) < rows:  # the search does not `read`
        return Recording(source, output, own, [])
    return Recording(source, output, own, [], final[row], max(map(len, final)))


@contextmanager
def _noting_calls(decoder: nn.Module, method: str) -> Iterator[list[Any]]:
    """Gives a list that fills with each call's first argument, if the decoder has that method."""
    noted: list[Any] = []
    original = getattr(decoder, method, None)

    def noting(*args: Any, **kwargs: Any) -> Any:
        noted.append([*args, *kwargs.values()][0])
        return original(*args, **kwargs)  # type: ignore[misc]

    if original is not None:
        vars(decoder)[method] = noting
    try:
        yield noted
    finally:
        vars(decoder).pop(method, None)


@contextmanager
def _showing_torch_attention(model: Seq2Seq) -> Iterator[None]:
    """Torch's own attention gives its weights when asked, but its fast path is never asked."""

    def ask_again(module: nn.Module, args: Any, kwargs: Any, _: Any) -> None:
        given = inspect.signature(module.forward).bind(*args, **kwargs).arguments
        _, weights = module.forward(**given | {"need_weights": True, "average_attn_weights": False})
        role = "self" if given["query"] is given["key"] else "cross"
        show_attention(module, weights.view(-1, *weights.shape[-3:]), role)

    with ExitStack() as undo:
        switch = torch.backends.mha
        undo.callback(switch.set_fastpath_enabled, switch.get_fastpath_enabled())
        switch.set_fastpath_enabled(False)
        for module in model.modules():
            if isinstance(module, nn.MultiheadAttention):
                undo.enter_context(module.register_forward_hook(ask_again, with_kwargs=True))
        yield
