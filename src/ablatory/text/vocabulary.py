"""Learning a vocabulary from the `tokenizer` settings, saving it, and loading it."""

import math
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Protocol, TypeVar

from ablatory.files import Json, digest, user_path
from ablatory.text.hub_vocabulary import HubVocabulary
from ablatory.text.parallel import Split
from ablatory.text.points.tokens import PointTokens
from ablatory.text.pretokenized import Pieces, by_frequency, read_dictionaries, read_model
from ablatory.text.settings import USUAL_VOCABULARY, TextConfig, TokenizerSettings
from ablatory.text.tokenizer import TOKENIZER_FILE, Tokenizer

C = TypeVar("C", bound=TextConfig)
SAMPLE = 250_000  # pairs
ALPHABET = 1000
"""A corpus with more characters needs room for them beside its words, as Chinese does."""


class Vocabulary(Protocol):
    model: bytes

    def __len__(self) -> int:
        """How many tokens an output may be made of."""

    def encode(self, lines: Sequence[str]) -> list[list[int]]:
        """Ids for each source, the end token included."""

    def encode_targets(self, lines: Sequence[str], sources: Sequence[str]) -> list[list[int]]: ...

    def decode(self, tokens: Sequence[int], source: str = "") -> str: ...


def load_vocabulary(folder: Path) -> Vocabulary:
    model = (folder / TOKENIZER_FILE).read_bytes()
    for kind in (PointTokens, Pieces, HubVocabulary):
        if model.startswith(kind.MARK):
            return kind(model)
    return Tokenizer(model)


def is_from_hub(folder: Path) -> bool:
    """Say whether the folder's vocabulary is a pretrained model's, without loading it."""
    return (folder / TOKENIZER_FILE).read_bytes().startswith(HubVocabulary.MARK)


def save_vocabulary(vocabulary: Vocabulary, folder: Path) -> None:
    (folder / TOKENIZER_FILE).write_bytes(vocabulary.model)


def resolve_vocab_size(config: C, train: Split) -> C:
    """Return the config with a number in place of `tokenizer.vocab_size=auto`."""
    if config.tokenizer.vocab_size != "auto":
        return config
    size, characters = USUAL_VOCABULARY, train.content.characters
    if characters > ALPHABET:
        size = max(2 * size, 2000 * math.ceil(characters / 1000))
    tokenizer = config.tokenizer.model_copy(update={"vocab_size": size})
    return config.model_copy(update={"tokenizer": tokenizer})


def tokenizer_identity(chosen: TokenizerSettings) -> Json:
    """Return what an id takes from the settings. Files count by their content."""
    model, listed = _given(chosen)
    files = {"dictionary": listed, "model": model.hex()}
    return chosen.identity() | {key: digest(x) for key, x in files.items() if getattr(chosen, key)}


def learn_vocabulary(config: TextConfig, train: Split) -> Vocabulary:
    chosen = resolve_vocab_size(config, train).tokenizer
    size = chosen.vocab_size if isinstance(chosen.vocab_size, int) else None
    if chosen.kind == "pretokenized":
        model, listed = _given(chosen)
        pieces = listed or by_frequency(chain.from_iterable(train))
        return Pieces.of(pieces, size, [target for _, target in islice(train, 1000)], model)
    if chosen.kind == "points" or size is None:
        return PointTokens.up_to(config.data.max_length)
    sample = islice(train, 0, None, math.ceil(train.content.pairs / SAMPLE))
    lines = chain.from_iterable(sample)
    return Tokenizer.train(lines, chosen.kind, size, chosen.placeholders, config.data.tags)


def _given(chosen: TokenizerSettings) -> tuple[bytes, list[str]]:
    """Any SentencePiece model, and the dictionary's pieces or else the model's."""
    model, pieces = read_model(user_path(chosen.model)) if chosen.model else (b"", [])
    return model, read_dictionaries(list(map(user_path, chosen.dictionary or []))) or pieces
