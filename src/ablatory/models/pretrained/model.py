"""A pretrained network as a `Seq2Seq`, whose saved weights are only those that are trained."""

from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ablatory.errors import RunError
from ablatory.hyperparameters import Pretrained
from ablatory.models.pretrained.decoders import CausalDecoder, EncoderDecoder
from ablatory.models.pretrained.network import adapt, load_network
from ablatory.models.protocols import Memory
from ablatory.models.seq2seq import Seq2Seq
from ablatory.text.hub_vocabulary import Frame, HubVocabulary
from ablatory.text.symbols import PAD, RESERVED


class Framing(nn.Module):
    """Turns sources into the network's own ids, with the special tokens that it wants."""

    def __init__(self, frame: Frame) -> None:
        super().__init__()
        self.frame = frame

    def forward(self, source: Tensor) -> Memory:
        before, after = (source.new_tensor(x).expand(len(source), -1) for x in self.frame)
        text = F.pad(source[:, :-1] - RESERVED, (0, after.size(1)))
        tokens = torch.cat([before, text], 1)
        ends = before.size(1) + (source != PAD).sum(1, keepdim=True) - 1  # (rows, 1)
        columns = torch.arange(tokens.size(1), device=source.device)
        tokens = tokens.scatter(1, ends + columns[: after.size(1)], after)
        return Memory(tokens[..., None], columns >= ends + after.size(1), tokens)


class PretrainedModel(Seq2Seq):
    def __init__(self, settings: Pretrained, vocabulary: HubVocabulary, trains: bool) -> None:
        network = load_network(settings)
        wrapper = adapt(network.train(), settings) if trains else None
        if not trains:
            network.requires_grad_(False)
        decoder = (CausalDecoder if vocabulary.is_causal else EncoderDecoder)(network, vocabulary)
        super().__init__(Framing(vocabulary.source_frame()), decoder)
        self._merge = wrapper.merge_and_unload if wrapper else lambda: None
        self._trained = [name for name, each in self.named_parameters() if each.requires_grad]

    def state_dict(self, *_: Any, **__: Any) -> dict[str, Tensor]:  # type: ignore[override]
        named = dict(self.named_parameters())
        return {name: named[name].detach() for name in self._trained}

    def load_state_dict(self, state_dict: Mapping[str, Any], *_: Any, **__: Any) -> Any:
        if odd := sorted(state_dict.keys() ^ set(self._trained)):
            raise RunError(
                f"the stored weights do not fit the model, as {odd[0]} shows; load them with the "
                "versions of transformers and peft that trained them"
            )
        return super().load_state_dict(state_dict, strict=False)

    def merge_adapters(self) -> None:
        """Fold them into the weights, so that decoding costs what it does without them."""
        self._merge()
