"""A Hugging Face sequence-to-sequence model that turns lines into lines."""

import sys
from collections.abc import Sequence

import torch

from ablatory.files import Json
from ablatory.nn.kernels import kernels_for
from ablatory.process_group import ALONE, ProcessGroup
from ablatory.search.translate import in_batches
from ablatory.text.hub import load_pretrained
from ablatory.text.hub_languages import language_tokens

OF_THE_CHECKPOINT = (
    *("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id"),
    *("forced_bos_token_id", "forced_eos_token_id", "bad_words_ids", "suppress_tokens"),
    "renormalize_logits",
)
"""What a model needs to be run at all. Its own choice of search and lengths is left out."""
SEARCH = {
    "do_sample": False,
    "num_return_sequences": 1,
    "min_length": 0,
    "length_penalty": 1.0,
    "repetition_penalty": 1.0,
    "no_repeat_ngram_size": 0,
    "use_cache": True,
}


class HubTeacher:
    def __init__(self, name: str, settings: Json, max_length: int, device: torch.device) -> None:
        """`settings` are the step's: the beam, the prefix, the commit and any language codes."""
        from transformers import GenerationConfig

        revision = settings.get("commit")
        self.tokenizer = load_pretrained("AutoTokenizer", name, "teacher.name", revision)
        # The default is the checkpoint's type, and T5 overflows in float16.
        model = load_pretrained(
            "AutoModelForSeq2SeqLM", name, "teacher.name", revision, dtype=torch.float32
        )
        self.model, self.prefix = model.to(device).eval(), settings["prefix"]
        positions = getattr(model.config, "max_position_embeddings", None) or sys.maxsize
        self.longest_source = min(self.tokenizer.model_max_length, positions)

        own = {key: getattr(model.generation_config, key, None) for key in OF_THE_CHECKPOINT}
        self.generation = {key: value for key, value in own.items() if value is not None}
        self._set_languages(settings.get("src_lang"), settings.get("tgt_lang"))
        frame = 1 + ("forced_bos_token_id" in self.generation)  # the tokens around the text
        self.generation |= SEARCH | {
            "num_beams": settings["beam_size"],
            "max_new_tokens": min(max_length + frame, positions - 1),
        }
        # Passed to `generate`, a config would get its gaps filled from the checkpoint's.
        model.generation_config = GenerationConfig(**self.generation)

    def __call__(self, lines: Sequence[str], team: ProcessGroup = ALONE) -> list[str]:
        lengths = {
            row: min(length, self.longest_source)
            for row, length in enumerate(self._lengths(lines))
            if lines[row]
        }
        budget = kernels_for(self.model.device).tokens_per_search // self.generation["num_beams"]
        found = in_batches(lambda x: self._translate([lines[y] for y in x]), lengths, budget, team)
        return [" ".join(found.get(row, "").split()) for row in range(len(lines))]

    def cuts(self, lines: Sequence[str]) -> list[bool]:
        """Say for each line whether the model reads only its beginning."""
        return [length > self.longest_source for length in self._lengths(lines)]

    def _set_languages(self, source: str | None, target: str | None) -> None:
        if target is None:
            return
        token = language_tokens(self.tokenizer)[target]
        if source is None:  # Marian
            self.prefix = f"{token} {self.prefix}"
            return
        self.tokenizer.src_lang = source
        number = self.tokenizer.convert_tokens_to_ids(token)
        if type(self.tokenizer).__name__ == "MBartTokenizer":  # mBART-25, unlike mBART-50
            self.generation.pop("forced_bos_token_id", None)
            self.generation["decoder_start_token_id"] = number
        else:
            self.generation["decoder_start_token_id"] = self.tokenizer.eos_token_id
            self.generation["forced_bos_token_id"] = number

    def _lengths(self, lines: Sequence[str]) -> list[int]:
        encoded = self.tokenizer([self.prefix + line for line in lines], verbose=False)
        return list(map(len, encoded["input_ids"]))

    def _translate(self, lines: list[str]) -> list[str]:
        batch = self.tokenizer(
            [self.prefix + line for line in lines],
            padding=True,
            truncation=True,
            max_length=self.longest_source,
            return_tensors="pt",
            return_token_type_ids=False,
        )
        found = self.model.generate(**batch.to(self.model.device))
        given = 1 + ("forced_bos_token_id" in self.generation)
        return list(self.tokenizer.batch_decode(found[:, given:], skip_special_tokens=True))
