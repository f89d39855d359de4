"""One SentencePiece vocabulary for both sides."""

import io
import re
from collections.abc import Iterable, Sequence
from itertools import accumulate
from pathlib import Path

import sentencepiece

from ablatory.corpora.symbols import BOS, EOS, PAD, UNK
from ablatory.errors import InputError

TOKENIZER_FILE = "tokenizer.model"
SPACE = "\u2581"


class Tokenizer:
    def __init__(self, model: bytes) -> None:
        self.model = model
        self._pieces = sentencepiece.SentencePieceProcessor(model_proto=model)

    @classmethod
    def train(cls, lines: Iterable[str], kind: str, vocab_size: int) -> "Tokenizer":
        """`vocab_size` is a ceiling: a small corpus may give fewer pieces."""
        model = io.BytesIO()
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=map(_single_spaced, lines),
                model_writer=model,
                model_type=kind,
                vocab_size=vocab_size,
                hard_vocab_limit=False,
                character_coverage=1.0,
                # The default would rewrite characters, and outputs could not match references.
                normalization_rule_name="identity",
                max_sentence_length=2**16,
                pad_id=PAD,
                unk_id=UNK,
                bos_id=BOS,
                eos_id=EOS,
                unk_surface=" <unk>" if kind == "word" else "<unk>",
                num_threads=1,
                minloglevel=2,
            )
        except (RuntimeError, ValueError) as error:
            if needed := re.search(r"required_chars\. \d+ vs (\d+)", str(error)):
                raise InputError(
                    f"tokenizer.vocab_size={vocab_size} cannot hold this corpus's characters; "
                    f"it must be at least {needed[1]}"
                ) from None
            raise InputError(f"SentencePiece cannot learn a {kind} vocabulary: {error}") from None
        return cls(model.getvalue())

    @classmethod
    def load(cls, folder: Path) -> "Tokenizer":
        return cls((folder / TOKENIZER_FILE).read_bytes())

    def save(self, folder: Path) -> None:
        (folder / TOKENIZER_FILE).write_bytes(self.model)

    def __len__(self) -> int:
        return int(self._pieces.vocab_size())

    def encode(self, lines: Sequence[str]) -> list[list[int]]:
        """Ids for each line, the end token included."""
        spaced = [_single_spaced(line) for line in lines]
        return list(self._pieces.encode(spaced, add_eos=True, num_threads=1)) if lines else []

    def decode(self, tokens: Sequence[int]) -> str:
        return _single_spaced(self._pieces.decode(list(tokens)))

    def word_numbers(self, tokens: Sequence[int]) -> list[int]:
        """For each token, which of the line's space-separated words it belongs to."""
        # Without a piece for the bare space, as among whole words, an unknown token is a word.
        unknown_is_word = self._pieces.piece_to_id(SPACE) == UNK
        starts = [
            unknown_is_word if token == UNK else self._pieces.id_to_piece(token).startswith(SPACE)
            for token in tokens
        ]
        return [max(0, count - 1) for count in accumulate(starts)]


def clip(tokens: list[int], max_length: int) -> list[int]:
    """At most `max_length` tokens, and then the end token."""
    return [*tokens[:-1][:max_length], EOS]


def _single_spaced(line: str) -> str:
    return " ".join(line.split())
