"""The keys of `data` and `tokenizer`. A null leaves the choice to the reader of a file."""

import codecs
import math
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from ablatory.config.settings import Count, Natural, Positive, Settings, validate
from ablatory.errors import InputError

SEPARATORS = {"tab": "\t", "|||": "|||", "comma": ",", "semicolon": ";", "pipe": "|"}


def _text_encoding(name: str) -> str:
    try:
        "a".encode(name).decode(name)
        codecs.getincrementaldecoder(name)("surrogateescape").decode(b"")
    except (LookupError, ValueError):
        raise ValueError("use one of Python's names, such as cp1252, gb18030 or latin-1") from None
    return name


def _separator(name: str) -> str:
    mark = SEPARATORS.get(name, "\t" if name == r"\t" else name)
    if mark not in SEPARATORS.values() and (len(mark) != 1 or mark in '" \r\n\0'):
        raise ValueError(f"give one character, or one of {', '.join(SEPARATORS)}")
    return mark


def _column(value: Any) -> Any:
    if type(value) not in (str, int) or value == "" or (type(value) is int and value < 1):
        raise ValueError("give a language code, a column's name, or its position from 1")
    return value


Wanted = Annotated[str | int, BeforeValidator(_column)]
Format = Literal["text", "table", "json", "tmx", "sgml", "xml", "parquet", "xlsx"]


class Limits(Settings):
    line_length: Count = 1_000_000
    json_depth: Annotated[Count, Field(le=500)] = 100
    xml_entity_length: Natural = 10_000
    decompression_ratio: Count = 200


class Reading(Settings):
    PREFIX: ClassVar[str] = "data."

    format: Format | None = None
    encoding: Annotated[str, AfterValidator(_text_encoding)] | None = None
    separator: Annotated[str, AfterValidator(_separator)] | None = None
    quoting: bool | None = None
    header: bool | Count | None = None
    skip_blank_lines: bool = False
    skip_bad_rows: bool = False
    group_references: bool | None = None
    limits: Limits = Limits()

    def key(self, name: str) -> str:
        """A setting as the user would type it."""
        return self.PREFIX + name

    def past(self, limit: str) -> str:
        """The end of a refusal."""
        return f"the limit is {self.key('limits.' + limit)}={getattr(self.limits, limit)}"


class ReadFlags(Reading):
    """The same settings where there is no corpus: in `score` and `generate`."""

    PREFIX: ClassVar[str] = "--read "

    @classmethod
    def parse(cls, words: str | Sequence[str]) -> "ReadFlags":
        if not words:
            return cls()
        from ablatory.config.overrides import parse_override  # Hydra is slow to import
        from ablatory.config.tree import apply

        tree = cls().model_dump()
        for word in [words] if isinstance(words, str) else words:
            apply(tree, parse_override(word.removeprefix("data.")))
        return validate(cls, tree)


SPLITS = ("train", "valid", "test")

HELD_OUT = "held_out"
"""As `data.test`, the test split that the corpus has of itself."""

USUAL_VOCABULARY = 4000

POINT_TASKS = ("convex_hull", "delaunay", "tsp")


def _files(value: Any, most: float = math.inf) -> Any:
    names = value if isinstance(value, list) else [value]
    if not 0 < len(names) <= most or not all(type(name) in (str, int) for name in names):
        raise ValueError("give [source_file,target_file], or one file that holds both sides")
    return list(map(str, names))


Files = Annotated[list[str], BeforeValidator(partial(_files, most=2))]

HeldOutFiles = Annotated[list[str], BeforeValidator(_files)]
"""Any further ones hold further references."""

Listed = BeforeValidator(lambda value: value if isinstance(value, list) else [value])

Sizes = Annotated[
    list[Annotated[Count, Field(ge=3)]],
    BeforeValidator(
        lambda value: (
            sorted(value)
            if isinstance(value, list) and all(isinstance(x, int) for x in value)
            else [value]
        )
    ),
    Field(min_length=1, max_length=2),
]


Tag = Annotated[str, Field(pattern=r"^[^\s⟪⟫]+$")]


class MixPart(Settings):
    """One more corpus to train on: files, or a named corpus's training split."""

    train: Files | None = None
    corpus: Literal["multi30k", "tatoeba"] | None = None
    source: Wanted | None = None
    target: Wanted | None = None
    weight: Positive = 1.0
    tag: Tag | None = None


class BackTranslation(Settings):
    text: str | None = None
    run: str | None = None
    beam_size: Count = 1
    weight: Positive = 1.0
    tag: Tag | None = None


class Data(Reading):
    name: Literal[
        "demo", "multi30k", "tatoeba", "scitldr", "csl", "files", "convex_hull", "delaunay", "tsp"
    ]
    task: Literal["translation", "summarization", "convex_hull", "delaunay", "tsp"]
    source: Wanted | None
    target: Wanted | None
    references: Annotated[list[Wanted], Listed] = []
    train: Files | None
    valid: HeldOutFiles | None
    test: HeldOutFiles | None
    tests: dict[str, HeldOutFiles] = {}
    held_out: Count = 1000
    keep_overlap: bool = False
    allow_shifted: bool = False
    alignments: str | None = None
    tokenized: bool
    max_length: Count
    train_words: Count | None = None
    pairs: Annotated[Count, Field(le=1_000_000)] | None = None  # only a generated corpus has it
    points: Sizes | None = None
    test_points: Sizes | None = None
    max_ratio: Positive = 2.0
    fraction: Annotated[float, Field(gt=0, le=1)] = 1.0
    mix: dict[str, MixPart] = {}
    tag: Tag | None = None
    test_tag: Tag | None = None
    target_first: bool = False
    backtranslation: BackTranslation = BackTranslation()

    @field_validator("mix", mode="before")
    @classmethod
    def _check_parts(cls, parts: Any) -> Any:
        """Check each part apart, so that a message can name its key."""
        if not isinstance(parts, dict):
            return parts
        checked = {name: validate(MixPart, x, f"data.mix.{name}") for name, x in parts.items()}
        for name in (name for name, x in checked.items() if bool(x.train) == bool(x.corpus)):
            raise InputError(
                f"data.mix.{name} needs either `train`, its files, or a named `corpus`"
            )
        return checked

    @property
    def leading_part(self) -> str | None:
        """The part of the mix that takes the place of `data.train`, if that is not set."""
        return next(iter(self.mix), None) if self.name == "files" and not self.train else None

    def tag_of(self, split: str) -> str | None:
        """Return the tag before the validation or test sources."""
        usual = self.tag or (self.mix[self.leading_part].tag if self.leading_part else None)
        return self.test_tag or usual if split == "test" else usual

    @property
    def tags(self) -> list[str]:
        """Those that stand in the training data."""
        found = [None if self.leading_part else self.tag, *(x.tag for x in self.mix.values())]
        found += [self.backtranslation.tag] if self.backtranslation.text else []
        return sorted(set(filter(None, found)))

    @property
    def cuts_sources(self) -> bool:
        """Whether a long source is cut for training. Half a sentence has no translation."""
        return self.task == "summarization"


class TokenizerSettings(Settings):
    kind: Literal["bpe", "unigram", "char", "word", "points", "pretokenized", "pretrained"]
    vocab_size: Annotated[Count, Field(gt=4)] | Literal["auto"] | None
    placeholders: Natural = 0
    dictionary: Annotated[list[str], Listed] | None = None
    model: str | None = None


class TextConfig(Settings):
    data: Data
    tokenizer: TokenizerSettings
