"""What to call the rows and columns of a map."""

from collections.abc import Sequence
from dataclasses import dataclass

from ablatory.recipes.seq2seq.inspection.recording import Recording
from ablatory.text.pretokenized import Pieces
from ablatory.text.symbols import BLANK, BOS, EOS, RESERVED, SPELLINGS
from ablatory.text.tokenizer import Tokenizer
from ablatory.text.vocabulary import Vocabulary

BLANK_LABEL = "∅"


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
    """Those labels, or positions for a module that has another number of them."""
    return labels if len(labels) == count else [f"#{number + 1}" for number in range(count)]
