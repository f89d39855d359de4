"""The number of parameters of a planned run's model."""

import json
from contextlib import nullcontext
from typing import cast

from ablatory.config.components import own_targets
from ablatory.engine.planner import Run
from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.recipes.seq2seq.planner import Seq2SeqPlanner, vocabulary_settings
from ablatory.text.vocabulary import learn_vocabulary, load_vocabulary


class Sizes:
    def __init__(self, planner: Seq2SeqPlanner) -> None:
        self.planner = planner
        self._vocabularies: dict[str, int] = {}
        self._sizes: dict[str, int] = {}

    def of(self, run: Run) -> int | None:
        """Build the model, without memory for its weights unless it has a user's part."""
        if (config := cast(RunConfig, run.config)).pretrained:
            return None
        words, parts = self._vocabulary(run, config), config.architecture()
        if (key := json.dumps([parts, words])) not in self._sizes:
            import torch

            from ablatory.models import build_model

            place = nullcontext() if any(own_targets(parts)) else torch.device("meta")
            with self.planner.own_code.importable(), torch.random.fork_rng(devices=[]), place:
                model = build_model(config, words)
            self._sizes[key] = sum(each.numel() for each in model.parameters())
        return self._sizes[key]

    def _vocabulary(self, run: Run, config: RunConfig) -> int:
        """Return the vocabulary's size. The config has only a ceiling, so it may be learnt."""
        prepare = run.named_steps["prepare"]
        if record := self.planner.store.record(prepare.id):
            return int(record["summary"]["vocabulary"])
        if parent := prepare.outside.get("parent"):
            return len(load_vocabulary(parent))
        if (key := json.dumps(vocabulary_settings(prepare.settings))) not in self._vocabularies:
            whole = self.planner.corpus(config)[0].whole
            self._vocabularies[key] = len(learn_vocabulary(config, whole))
        return self._vocabularies[key]
