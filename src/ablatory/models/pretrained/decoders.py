"""A network of transformers as a stepwise decoder. It takes our token ids, and gives our logits."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from ablatory.models.pretrained.network import arguments_of, cache_keyword
from ablatory.models.protocols import Batch, Decoder, Loss, Memory
from ablatory.text.hub_vocabulary import HubVocabulary
from ablatory.text.symbols import EOS, PAD, RESERVED


@dataclass
class CachedState:
    given: Tensor  # (rows, length), what the network reads before it writes
    mask: Tensor  # (rows, length) of the source, and in a causal model of all that follows it
    encoded: Tensor | None = None  # (rows, length, width)
    cache: Any = None

    def select(self, rows: Tensor) -> Self:
        self.given, self.mask = self.given[rows], self.mask[rows]
        if self.encoded is not None:
            self.encoded = self.encoded[rows]
        if self.cache is not None:
            self.cache.reorder_cache(rows)
        return self


class PretrainedDecoder(Decoder):
    """It holds the whole network, and its memory is the framed source in the network's own ids."""

    def __init__(self, network: Any, vocabulary: HubVocabulary) -> None:
        super().__init__()
        self.network, tokenizer, usual = network, vocabulary.tokenizer, network.generation_config
        ends = usual.eos_token_id if isinstance(usual.eos_token_id, list) else [usual.eos_token_id]
        self.ends = list(dict.fromkeys(x for x in (tokenizer.eos_token_id, *ends) if x is not None))
        self.pad = self.ends[0] if tokenizer.pad_token_id is None else tokenizer.pad_token_id
        single = (each[0] for each in usual.bad_words_ids or () if len(each) == 1)
        self.cache_key = cache_keyword(network)
        self.banned = sorted({*single, *(usual.suppress_tokens or ())} - set(self.ends))

    @abstractmethod
    def start(self, memory: Memory) -> CachedState: ...

    @abstractmethod
    def run(self, inputs: Tensor, state: CachedState, use_cache: bool) -> Any:
        """Return the network's output for (rows, length) further ids of its own."""

    def own_ids(self, tokens: Tensor) -> Tensor:
        """Return the network's ids for our (rows, length) tokens."""
        return torch.where(tokens == EOS, self.ends[0], tokens - RESERVED).where(
            tokens != PAD, self.pad
        )

    def step(self, tokens: Tensor, state: CachedState) -> Tensor:
        inputs = state.given if state.cache is None else self.own_ids(tokens[:, None])
        with self._predicting_from(lambda states: states[:, -1:]):
            output = self.run(inputs, state, use_cache=True)
        state.cache, logits = output[self.cache_key], output.logits[:, 0]
        ours = F.pad(logits, (RESERVED, 0), value=-torch.inf)
        ours[:, EOS] = logits[:, self.ends].amax(1)
        ours[:, [RESERVED + token for token in (*self.ends, *self.banned)]] = -torch.inf
        return ours

    def loss(self, memory: Memory, batch: Batch, smoothing: float) -> Loss:
        state, length = self.start(memory), batch.target.size(1)
        inputs = torch.cat([state.given, self.own_ids(batch.target[:, :-1])], 1)
        with self._predicting_from(lambda x: x[:, -length:].flatten(0, 1)[None, batch.real]):
            logits = self.run(inputs, state, use_cache=False).logits[0]  # (tokens, vocabulary)
        wanted = self.own_ids(batch.target).flatten()[batch.real]
        return {"loss": F.cross_entropy(logits.float(), wanted, label_smoothing=smoothing)}

    @contextmanager
    def _predicting_from(self, pick: Callable[[Tensor], Tensor]) -> Iterator[None]:
        """Spare the output layer the states of prompts and padding, and keep what follows it."""
        layer = self.network.get_output_embeddings()
        with layer.register_forward_pre_hook(lambda _, inputs: (pick(inputs[0]),)):
            yield


class EncoderDecoder(PretrainedDecoder):
    def __init__(self, network: Any, vocabulary: HubVocabulary) -> None:
        super().__init__(network, vocabulary)
        before, after = vocabulary.target_frame()
        first = network.generation_config.decoder_start_token_id
        if len(after) > 1:  # mBART-25 ends a target with its language, and starts from that too
            first = after[-1]
        elif vocabulary.settings.src_lang:
            first = self.ends[0]
        self.opening = [network.config.decoder_start_token_id if first is None else first, *before]

    def start(self, memory: Memory) -> CachedState:
        tokens, mask = memory.tokens.masked_fill(memory.padding, self.pad), (~memory.padding).long()
        encoded = self.network.get_encoder()(input_ids=tokens, attention_mask=mask)[0]
        return CachedState(tokens.new_tensor(self.opening).expand(len(tokens), -1), mask, encoded)

    def run(self, inputs: Tensor, state: CachedState, use_cache: bool) -> Any:
        return self.network(
            encoder_outputs=(state.encoded,),
            attention_mask=state.mask,
            decoder_input_ids=inputs.contiguous(),
            use_cache=use_cache,
            **{self.cache_key: state.cache},
        )


class CausalDecoder(PretrainedDecoder):
    def __init__(self, network: Any, vocabulary: HubVocabulary) -> None:
        super().__init__(network, vocabulary)
        self.takes_positions = "position_ids" in arguments_of(network)

    def start(self, memory: Memory) -> CachedState:
        """Pad the prompts on the left, so that all targets begin in one column."""
        order = (~memory.padding).long().argsort(dim=1, stable=True)
        prompts = memory.tokens.masked_fill(memory.padding, self.pad).gather(1, order)
        return CachedState(prompts, (~memory.padding).long().gather(1, order))

    def run(self, inputs: Tensor, state: CachedState, use_cache: bool) -> Any:
        # A target's padding needs no mask, since no real token comes after it.
        more = inputs.size(1) - (state.given.size(1) if state.cache is None else 0)
        state.mask = F.pad(state.mask, (0, more), value=1)
        positions = (state.mask.cumsum(1) - 1).clamp(min=0)[:, -inputs.size(1) :]
        return self.network(
            input_ids=inputs,
            attention_mask=state.mask,
            use_cache=use_cache,
            **{self.cache_key: state.cache},
            **({"position_ids": positions} if self.takes_positions else {}),
        )
