"""A pretrained model's tokenizer as a vocabulary: its ids follow the reserved ones."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ablatory.text.hub import HubModel, load_pretrained
from ablatory.text.hub_languages import language_tokens
from ablatory.text.symbols import EOS, RESERVED

KEY = "model.name"


class Frame(NamedTuple):
    """The tokens that a model wants around a text, by its own ids."""

    before: list[int]
    after: list[int]


class HubVocabulary:
    """Its file names the model. Tokens are those of the text, and the model adds the frames."""

    MARK = b"pretrained\n"

    def __init__(self, model: bytes) -> None:
        self.model = model
        self.settings = chosen = HubModel.model_validate_json(model.removeprefix(self.MARK))
        self.config = load_pretrained("AutoConfig", chosen.name, KEY, chosen.revision)
        self.tokenizer = load_pretrained("AutoTokenizer", chosen.name, KEY, chosen.revision)
        self.is_causal: bool = not self.config.is_encoder_decoder
        self._prefix = chosen.prefix or ""
        if chosen.src_lang:
            self.tokenizer.src_lang, self.tokenizer.tgt_lang = chosen.src_lang, chosen.tgt_lang
        elif chosen.tgt_lang:  # Marian
            self._prefix = f"{language_tokens(self.tokenizer)[chosen.tgt_lang]} {self._prefix}"
        # A word's token holds the space before it, so the separator's last one goes to the target.
        self._separator = chosen.separator.removesuffix(" ")
        self._indent = chosen.separator.removeprefix(self._separator) if self.is_causal else ""

    @classmethod
    def of(cls, settings: HubModel) -> "HubVocabulary":
        return cls(cls.MARK + settings.model_dump_json(include=set(HubModel.model_fields)).encode())

    def __len__(self) -> int:
        return RESERVED + len(self.tokenizer)

    def encode(self, lines: Sequence[str]) -> list[list[int]]:
        return self._encode("text", self._prefix, lines)

    def encode_targets(self, lines: Sequence[str], sources: Sequence[str]) -> list[list[int]]:
        return self._encode("text" if self.is_causal else "text_target", self._indent, lines)

    def decode(self, tokens: Sequence[int], source: str = "") -> str:
        own = [token - RESERVED for token in tokens if token >= RESERVED]
        text: str = self.tokenizer.decode(own, skip_special_tokens=True)
        # A causal model that has not learnt to stop goes on with lines of its own.
        line = text.lstrip().partition("\n")[0] if self.is_causal else text
        return " ".join(line.split())

    def source_frame(self) -> Frame:
        before, after = self._frame("text")
        if not self.is_causal:
            return Frame(before, after)
        # Alone, the separator might get the mark of a line's beginning.
        word, both, alone = self._ids("text", ["a", f"a{self._separator}", self._separator])
        return Frame(before, both[len(word) :] if both[: len(word)] == word else alone)

    def target_frame(self) -> Frame:
        return Frame([], []) if self.is_causal else self._frame("text_target")

    def _frame(self, side: str) -> Frame:
        [bare], whole = self._ids(side, ["a"]), self.tokenizer(**{side: "a"})["input_ids"]
        at = next(at for at in range(len(whole)) if whole[at : at + len(bare)] == bare)
        return Frame(whole[:at], whole[at + len(bare) :])

    def _encode(self, side: str, start: str, lines: Sequence[str]) -> list[list[int]]:
        texts = [start + line if line.strip() else "" for line in lines]
        return [[*(RESERVED + x for x in ids), EOS] for ids in self._ids(side, texts)]

    def _ids(self, side: str, texts: list[str]) -> list[list[int]]:
        options: dict[str, Any] = {side: texts, "add_special_tokens": False, "verbose": False}
        return list(self.tokenizer(**options)["input_ids"]) if texts else []
