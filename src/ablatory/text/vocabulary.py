"""What turns a corpus's lines into token ids, and outputs back into lines."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from ablatory.text.points.tokens import PointTokens
from ablatory.text.pretokenized import Pieces
from ablatory.text.tokenizer import TOKENIZER_FILE, Tokenizer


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
    for kind in (PointTokens, Pieces):
        if model.startswith(kind.MARK):
            return kind(model)
    return Tokenizer(model)


def save_vocabulary(vocabulary: Vocabulary, folder: Path) -> None:
    (folder / TOKENIZER_FILE).write_bytes(vocabulary.model)
