"""BPE dropout (Provilkov et al. 2020): at every step, each possible merge may be passed over.

SentencePiece has it too, but its draws do not repeat from one process to the next.
"""

from functools import lru_cache
from itertools import pairwise
from random import Random

from ablatory.text.symbols import Tokens
from ablatory.text.tokenizer import SPACE, Tokenizer

Word = tuple[str, ...]


class BpeDropout:
    def __init__(self, tokenizer: Tokenizer, rate: float) -> None:
        self.rate, self.spellings = rate, tokenizer.spellings()
        # BPE numbers its pieces in the order in which it learnt their merges.
        self.tokens = {spelling: token for token, spelling in self.spellings.items()}
        self.merges = lru_cache(2**18)(self._merges)

    def __call__(self, sentence: Tokens, draws: Random) -> list[int]:
        """The same text in other tokens. Special tokens stay as they are."""
        tokens, word = [], ""
        for token in map(int, sentence):
            spelling = self.spellings.get(token)
            if spelling is None or spelling.startswith(SPACE):
                tokens += self._split(tuple(word), draws)
                word = ""
            if spelling is None:
                tokens.append(token)
            else:
                word += spelling
        return tokens + self._split(tuple(word), draws)

    def _split(self, word: Word, draws: Random) -> list[int]:
        while merged := next((x for x in self.merges(word) if draws.random() >= self.rate), None):
            word = merged
        return [self.tokens[piece] for piece in word]

    def _merges(self, word: Word) -> list[Word]:
        """The word after each merge that is possible, the earliest learnt first."""
        joined = enumerate(map("".join, pairwise(word)))
        ranked = sorted((self.tokens[x], at, x) for at, x in joined if x in self.tokens)
        return [(*word[:at], piece, *word[at + 2 :]) for _, at, piece in ranked]
