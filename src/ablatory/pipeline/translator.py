"""A trained model that turns lines into lines. Importing this module imports torch."""

from collections.abc import Sequence
from pathlib import Path

import torch

from ablatory.config.schema import RunConfig
from ablatory.corpora.tokenizer import Tokenizer, clip
from ablatory.models import build_model
from ablatory.pipeline.steps.train import WEIGHTS_FILE
from ablatory.search import translate
from ablatory.training import checkpoints

BATCH_TOKENS = 2048


class Translator:
    def __init__(self, config: RunConfig, trained: Path, device: torch.device) -> None:
        self.tokenizer = Tokenizer.load(trained)
        self.model = build_model(config, len(self.tokenizer))
        self.model.load_state_dict(checkpoints.load(trained / WEIGHTS_FILE))
        self.model.to(device).eval()
        self.search = config.search.build()
        self.max_length = config.data.max_length
        self.seed = config.seed

    def __call__(self, lines: Sequence[str]) -> list[str]:
        sources = [clip(tokens, self.max_length) for tokens in self.tokenizer.encode(lines)]
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.seed)  # a search may sample
            outputs = translate(self.model, self.search, sources, self.max_length, BATCH_TOKENS)
        return [self.tokenizer.decode(tokens) for tokens in outputs]

    def count_too_long(self, lines: Sequence[str]) -> int:
        return sum(len(tokens) - 1 > self.max_length for tokens in self.tokenizer.encode(lines))
