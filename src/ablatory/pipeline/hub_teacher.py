"""A Hugging Face sequence-to-sequence model that turns lines into lines."""

from collections.abc import Sequence
from itertools import chain

import torch

from ablatory.errors import InputError
from ablatory.team import ALONE, Team

BATCH = 32


class HubTeacher:
    def __init__(
        self,
        name: str,
        prefix: str,
        beam_size: int,
        max_length: int,
        device: torch.device,
        revision: str | None = None,
    ) -> None:
        from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

        try:
            self.tokenizer = AutoTokenizer.from_pretrained(name, revision=revision)
            model = AutoModelForSeq2SeqLM.from_pretrained(name, revision=revision)
        except (OSError, ValueError) as error:
            reason = str(error).splitlines()[0]
            raise InputError(f"teacher.name={name} cannot be loaded: {reason}") from None
        self.model = model.to(device).eval()
        self.prefix, self.beam_size, self.max_length = prefix, beam_size, max_length

    def __call__(self, lines: Sequence[str], team: Team = ALONE) -> list[str]:
        outputs = [""] * len(lines)
        order = sorted((row for row, line in enumerate(lines) if line), key=lambda x: len(lines[x]))
        texts = [lines[row] for row in order]
        batches = [texts[start : start + BATCH] for start in range(0, len(texts), BATCH)]
        for row, text in zip(order, chain(*team.map(self._translate, batches)), strict=True):
            outputs[row] = " ".join(text.split())
        return outputs

    def _translate(self, lines: list[str]) -> list[str]:
        batch = self.tokenizer(
            [self.prefix + line for line in lines],
            padding=True,
            truncation=True,
            return_tensors="pt",
        )
        found = self.model.generate(
            **batch.to(self.model.device),
            num_beams=self.beam_size,
            do_sample=False,
            max_length=self.max_length,
        )
        return list(self.tokenizer.batch_decode(found, skip_special_tokens=True))
