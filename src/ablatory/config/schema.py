"""The keys of a run's config, and their types."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PrivateAttr

from ablatory.config.components import Attention, Component, Decoder
from ablatory.config.environment import (
    Reference,
    concealed,
    concealed_by_key,
    references_in,
    restored,
    values_digest,
)
from ablatory.config.reading import Reading, Wanted
from ablatory.config.settings import (
    Count,
    Natural,
    NonNegative,
    Positive,
    Settings,
    Share,
    validate,
)
from ablatory.files import Json

SPLITS = ("train", "valid", "test")
HELD_OUT = "held_out"
"""As `data.test`, the test split that the corpus has of itself."""
USUAL_VOCABULARY = 4000
POINT_TASKS = ("convex_hull", "delaunay", "tsp")
LOWER_IS_BETTER = ("loss", "ter", "tour_length", "tour_gap")
PRECISIONS = {"32": "32-true", "bf16": "bf16-mixed", "16": "16-mixed"}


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
Limit = Annotated[Count | None, BeforeValidator(lambda value: None if value == -1 else value)]
Precision = Annotated[
    Literal["auto", "32-true", "bf16-mixed", "16-mixed"],
    BeforeValidator(lambda value: PRECISIONS.get(str(value), value)),
]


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

    @property
    def cuts_sources(self) -> bool:
        """Whether a long source is cut for training. Half a sentence has no translation."""
        return self.task == "summarization"


class Tokenizer(Settings):
    kind: Literal["bpe", "unigram", "char", "word", "points", "pretokenized"]
    vocab_size: Annotated[Count, Field(gt=4)] | Literal["auto"] | None
    placeholders: Natural = 0
    dictionary: Annotated[list[str], Listed] | None = None
    model: str | None = None


class Model(Settings):
    width: Count
    ffn: Count
    encoder_layers: Count
    decoder_layers: Count
    dropout: Share
    norm: Literal["pre", "post", "none"]
    residual: bool = True
    feed_forward: bool = True
    activation: Literal["relu", "gelu", "silu", "tanh"] = "relu"
    tied_embeddings: Annotated[
        Literal["all", "decoder", "none"],
        BeforeValidator(
            lambda value: ("all" if value else "none") if isinstance(value, bool) else value
        ),
    ] = "all"
    shared_layers: bool = False
    source: Literal["words", "points"] = "words"


class Teacher(Settings):
    """Each kind's YAML file has only the keys that apply to it."""

    kind: Literal["none", "at", "run", "files", "huggingface"]
    overrides: Json | None = None
    seed: Natural | None = None
    id: str | None = None
    train: Files | None = None
    name: str | None = None
    prefix: str = ""
    src_lang: str | None = None
    tgt_lang: str | None = None
    distil: bool = True
    beam_size: Count = 1
    init_encoder: bool = False
    word_weight: Annotated[float, Field(ge=0, le=1)] = 0.0

    @property
    def distils(self) -> bool:
        return self.kind != "none" and self.distil

    @property
    def is_model(self) -> bool:
        """Whether it is one of our own models, whose weights and probabilities can be used."""
        return self.kind in ("at", "run")


class Optim(Settings):
    lr: Positive
    warmup: NonNegative
    schedule: Literal["linear", "cosine", "inverse_sqrt", "constant"]
    betas: Annotated[list[Share], Field(min_length=2, max_length=2)]
    eps: Positive
    weight_decay: NonNegative
    label_smoothing: Share
    batch_tokens: Count
    rdrop: NonNegative = 0.0
    bpe_dropout: Share = 0.0


class Trainer(Settings):
    accelerator: Literal["auto", "cpu", "gpu"]
    devices: Count
    num_nodes: Count
    precision: Precision
    max_epochs: Limit
    max_steps: Limit
    accumulate_grad_batches: Count
    gradient_clip_val: NonNegative | None
    validate_every: Count | None
    monitor: Literal[
        "bleu",
        "chrf",
        "ter",
        "rouge1",
        "rouge2",
        "rougeL",
        "rougeLsum",
        "accuracy",
        "tour_length",
        "loss",
    ]
    patience: Count | None
    keep: Literal["best", "last"]
    average: Count
    init_from: str | None
    checkpoint_seconds: Positive
    bleu_curve: bool = True
    cuda_graphs: bool = False

    @property
    def ranks(self) -> int:
        return self.devices * self.num_nodes

    def identity(self) -> Json:
        # The run to start from counts by its weights, not by how it was named.
        outside = {
            "accelerator",
            "devices",
            "num_nodes",
            "checkpoint_seconds",
            "init_from",
            "bleu_curve",
            "cuda_graphs",
        }
        return {key: value for key, value in super().identity().items() if key not in outside}


SbatchOptions = dict[str, str | int | float | bool | None]


class Launcher(Settings):
    """Each kind's YAML file has only the keys that apply to it."""

    kind: Literal["local", "slurm"] = "local"
    workers: Count | None
    threads: Count | None
    sbatch: SbatchOptions = {}
    steps: dict[str, SbatchOptions] = {}
    setup: list[str] = []
    warning_seconds: Count = 90
    poll_seconds: Positive = 10.0


class Logger(Settings):
    mode: Literal["auto", "online", "offline", "disabled"]
    project: str | None
    entity: str | None
    samples: bool | Literal["auto"] = "auto"


class Architecture(Settings):
    model: Model
    attention: Attention
    positions: Component
    encoder: Component
    decoder: Decoder

    def architecture(self) -> Json:
        return {group: getattr(self, group).identity() for group in Architecture.model_fields}


class RunConfig(Architecture):
    seed: Annotated[Natural, Field(lt=2**63)]
    data: Data
    tokenizer: Tokenizer
    teacher: Teacher
    search: Component
    optim: Optim
    trainer: Trainer
    metrics: Annotated[dict[str, Component], Field(min_length=1)]
    launcher: Launcher
    logger: Logger

    _references: Sequence[Reference] = PrivateAttr(())

    @classmethod
    def from_written(cls, tree: Json) -> "RunConfig":
        """Read a config as `written` gives it. A reference stays if its variable is not set."""
        references = references_in(tree)
        return validate(cls, restored(tree) if references else tree).taking(references)

    def taking(self, references: Sequence[Reference]) -> "RunConfig":
        """Note which of its values came from the environment, and return the config."""
        self._references = references
        return self

    def tree(self) -> Json:
        """Return its values, which may hold secrets."""
        return self.model_dump(mode="json", exclude_unset=True)

    def written(self) -> Json:
        """Return the config to store or show, with references for values from the environment."""
        return concealed(self.tree(), self._references) if self._references else self.tree()

    def conceal(self, settings: Json) -> Json:
        """Return a step's settings as they are stored: with references, and a digest of values."""
        written = concealed_by_key(settings, self._references)
        if written == settings:
            return settings
        return written | {"environment": values_digest(written)}

    def components(self) -> dict[str, Component]:
        """Each class that the run builds, by its key."""
        return {
            **{key: value for key, value in self if isinstance(value, Component)},
            "decoder.validate_with": self.decoder.validate_with,
            **{f"metrics.{name}": metric for name, metric in self.metrics.items()},
        }
