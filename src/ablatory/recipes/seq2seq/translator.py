"""A trained model that turns lines into lines. Importing this module imports torch."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch

from ablatory.config.environment import restored
from ablatory.config.settings import validate
from ablatory.engine.store import RECORD_FILE, WEIGHTS_FILE
from ablatory.files import read_json
from ablatory.hyperparameters import Architecture, Pretrained
from ablatory.models import Seq2Seq, build_model
from ablatory.models.pretrained.model import PretrainedModel
from ablatory.process_group import ALONE, ProcessGroup
from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.search import Search, translate
from ablatory.text.hub_vocabulary import HubVocabulary
from ablatory.text.tags import tagged
from ablatory.text.tokenizer import clip
from ablatory.text.vocabulary import Vocabulary, load_vocabulary
from ablatory.training import checkpoints


def load_model(
    trained: Path, device: torch.device, vocabulary: Vocabulary | None = None
) -> Seq2Seq:
    """Load the model from a training step's folder alone, ready to decode."""
    settings = read_json(trained / RECORD_FILE)["settings"]
    vocabulary = vocabulary or load_vocabulary(trained)
    weights = checkpoints.load(trained / WEIGHTS_FILE)
    model: Seq2Seq
    with torch.random.fork_rng(devices=[]):
        if isinstance(vocabulary, HubVocabulary):
            chosen = validate(Pretrained, restored(settings["model"]))
            model = PretrainedModel(chosen, vocabulary, trains="optim" in settings)
        else:
            parts = {key: settings[key] for key in Architecture.model_fields.keys() & settings}
            model = build_model(validate(Architecture, parts), len(vocabulary))
    model.load_state_dict(weights)
    if isinstance(model, PretrainedModel):
        model.merge_adapters()
    return model.to(device).eval().requires_grad_(False)


class Translator:
    def __init__(
        self,
        trained: Path,
        search: Search,
        max_length: int,
        device: torch.device,
        seed: int = 0,
        tag: str | None = None,
    ) -> None:
        self.tokenizer = load_vocabulary(trained)
        self.model = load_model(trained, device, self.tokenizer)
        self.search, self.max_length, self.seed, self.tag = search, max_length, seed, tag

    @classmethod
    def of_run(
        cls, config: RunConfig, trained: Path, teacher: Path | None, device: torch.device
    ) -> "Translator":
        """A search that needs `teacher_model` is given it as its first argument."""
        search = config.search.build(*([load_model(teacher, device)] if teacher else []))
        data = config.data
        return cls(trained, search, data.max_length, device, config.seed, data.tag_of("test"))

    def encode(self, lines: Sequence[str]) -> list[list[int]]:
        encoded = self.tokenizer.encode([tagged(line, self.tag) for line in lines])
        return [clip(tokens, self.max_length) for tokens in encoded]

    def __call__(self, lines: Sequence[str], team: ProcessGroup = ALONE) -> list[str]:
        sources = self.encode(lines)
        self.model.decoder.tally.clear()
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.seed)  # a search may sample
            outputs = translate(self.model, self.search, sources, self.max_length, team=team)
        return list(map(self.tokenizer.decode, outputs, lines))

    def tally(self, team: ProcessGroup = ALONE) -> dict[str, int]:
        """What the decoder counted in the latest call."""
        total: Counter[str] = Counter()
        for own in team.gather({key: int(x) for key, x in self.model.decoder.tally.items()}):
            total.update(own)
        return dict(total)

    def count_too_long(self, lines: Sequence[str]) -> int:
        return sum(len(tokens) - 1 > self.max_length for tokens in self.tokenizer.encode(lines))
