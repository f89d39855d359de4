"""Metrics that ask a neural network: BERTScore here, and any other through its own command."""

import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ablatory.config.settings import Count
from ablatory.errors import InputError, RunError, require
from ablatory.machine.gpus import holds_a_gpu
from ablatory.metrics.base import Lines, SentenceMean
from ablatory.metrics.conventions import Conventions
from ablatory.text.hub import find_revision, load_pretrained

if TYPE_CHECKING:
    from torch import Tensor

LAYERS = {
    "bert-base-multilingual-cased": 9,
    "bert-base-uncased": 9,
    "bert-base-chinese": 8,
    "distilbert-base-uncased": 5,
    "roberta-base": 10,
    "roberta-large": 17,
    "xlm-roberta-base": 9,
    "xlm-roberta-large": 17,
}
"""The layer of each model that Zhang et al. chose on WMT16."""
KEY = "metrics.bertscore.model"
BATCH, SENTENCES_AT_ONCE = 64, 1024


class BertScore(SentenceMean):
    """The F1 of Zhang et al. 2020, times 100, without idf weights or rescaling."""

    def __init__(self, conventions: Conventions, model: str, layer: Count | None) -> None:
        super().__init__(conventions)
        require("transformers", "metrics=[bertscore]", extra="huggingface")
        self.name, self.revision = model, find_revision(model, KEY)
        if (chosen := layer or LAYERS.get(model.rpartition("/")[2])) is None:
            raise InputError(f"{model} has no usual layer; set metrics.bertscore.layer")
        self.layer = chosen

    def method(self) -> str:
        return f"bertscore:{Path(self.name).name}|revision:{self.revision[-12:]}|layer:{self.layer}"

    def sentences(
        self, hypotheses: Lines, references: Sequence[Lines], sources: Lines
    ) -> Iterator[float]:
        for start in range(0, len(hypotheses), SENTENCES_AT_ONCE):
            span = slice(start, start + SENTENCES_AT_ONCE)
            states = self._embed({*hypotheses[span], *(x for own in references[span] for x in own)})
            for hypothesis, own in zip(hypotheses[span], references[span], strict=True):
                yield 100 * max(_f1(states[hypothesis], states[each]) for each in own)

    @cached_property
    def _network(self) -> tuple[Any, Any]:
        config = load_pretrained("AutoConfig", self.name, KEY, self.revision)
        if self.layer > config.num_hidden_layers:
            raise InputError(f"{self.name} has only {config.num_hidden_layers} layers")
        spaced = {"add_prefix_space": True} if config.model_type == "roberta" else {}
        tokenizer = load_pretrained("AutoTokenizer", self.name, KEY, self.revision, **spaced)
        network = load_pretrained("AutoModel", self.name, KEY, self.revision)
        if holds_a_gpu():
            network.cuda()
        return tokenizer, network.float().eval().requires_grad_(False)

    def _embed(self, texts: set[str]) -> dict[str, "Tensor"]:
        """Return each text's (tokens, width) states of unit length, with its two special tokens."""
        (tokenizer, network), ordered, found = self._network, sorted(sorted(texts), key=len), {}
        for start in range(0, len(ordered), BATCH):
            some = ordered[start : start + BATCH]
            inputs = tokenizer(
                [x.strip() for x in some], padding=True, truncation=True, return_tensors="pt"
            )
            layers = network(**inputs.to(network.device), output_hidden_states=True).hidden_states
            states, are_real = layers[self.layer].cpu(), inputs["attention_mask"].cpu().bool()
            for text, own, real in zip(some, states, are_real, strict=True):
                found[text] = own[real] / own[real].norm(dim=-1, keepdim=True)
        return found


def _f1(hypothesis: "Tensor", reference: "Tensor") -> float:
    """A special token can be matched, but its own match does not count."""
    if min(len(hypothesis), len(reference)) <= 2:
        return 0.0
    likeness = hypothesis @ reference.T
    precision, recall = (float(likeness.amax(side)[1:-1].mean()) for side in (1, 0))
    return 2 * precision * recall / (precision + recall)


class Command(SentenceMean):
    """Runs a program on files of the lines, without a shell, and reads a score for each line."""

    def __init__(
        self,
        conventions: Conventions,
        command: str,
        pattern: str,
        scale: float,
        lower_is_better: bool,
    ) -> None:
        super().__init__(conventions)
        try:
            self.words, self.pattern = shlex.split(command), re.compile(pattern, re.MULTILINE)
        except (ValueError, re.error) as error:
            raise InputError(f"a metric's command or pattern cannot be read: {error}") from None
        if "{hypotheses}" not in command or self.pattern.groups != 1:
            raise InputError(
                "a metric's command needs {hypotheses}, and its pattern one group for the score"
            )
        self.scale, self.lower_is_better = scale, lower_is_better

    def method(self) -> str:
        return "command:" + " ".join(Path(x).name if x.startswith("/") else x for x in self.words)

    def sentences(
        self, hypotheses: Lines, references: Sequence[Lines], sources: Lines
    ) -> list[float]:
        """It is given the first reference of each line."""
        if not sources and any("{sources}" in word for word in self.words):
            raise InputError(f"{self.words[0]} needs the sources, and none are known here")
        texts = {
            "hypotheses": hypotheses,
            "references": [x[0] for x in references],
            "sources": sources,
        }
        with tempfile.TemporaryDirectory() as folder:
            words = self.words
            for name, lines in texts.items():
                text = "".join(" ".join(line.split()) + "\n" for line in lines)
                (file := Path(folder, f"{name}.txt")).write_text(text, encoding="utf-8")
                words = [word.replace(f"{{{name}}}", str(file)) for word in words]
            try:
                done = subprocess.run(
                    words,
                    capture_output=True,
                    text=True,
                    errors="replace",
                    stdin=subprocess.DEVNULL,
                )
            except OSError as error:
                raise InputError(
                    f"the metric's {words[0]} cannot be run: {error.strerror}"
                ) from None
        if done.returncode:
            said = done.stderr.strip().rpartition("\n")[2]
            raise RunError(f"the metric's {words[0]} exited with {done.returncode}: {said}")
        try:
            scores = [self.scale * float(x) for x in self.pattern.findall(done.stdout)]
        except ValueError as error:
            raise RunError(f"the metric's {words[0]} printed no score: {error}") from None
        if len(scores) != len(hypotheses):
            raise RunError(
                f"the metric's {words[0]} printed {len(scores)} scores for {len(hypotheses)} "
                "lines; set its `pattern` to match those of single lines alone"
            )
        return scores
