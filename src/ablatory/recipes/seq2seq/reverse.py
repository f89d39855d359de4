"""The model that translates monolingual text back into the source language."""

from collections.abc import Sequence

from ablatory.config.overrides import Override
from ablatory.errors import InputError
from ablatory.files import Json
from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.recipes.seq2seq.stored import TrainedRun
from ablatory.recipes.seq2seq.teacher import STUDENTS_ALONE
from ablatory.text.corpus import other_way


def reverse_overrides(config: RunConfig, overrides: Sequence[Override]) -> list[Override]:
    """Return the overrides of the same run turned round: autoregressive, on real pairs."""
    others = (*STUDENTS_ALONE, "data.backtranslation")
    kept = [x for x in overrides if not x.key.startswith(others) or x.key == "decoder.prefix"]
    plain = {"teacher": "none", "trainer.init_from": None, "data.backtranslation.text": None}
    if model := config.pretrained:
        codes = {"model.src_lang": model.tgt_lang, "model.tgt_lang": model.src_lang}
        plain |= codes | {"model.prefix": None}
    else:
        plain["decoder"] = "at"
    turned = other_way(config.data)
    for name, part in turned.pop("mix").items():
        turned |= {f"mix.{name}.source": part.source, f"mix.{name}.target": part.target}
    values = plain | {f"data.{key}": value for key, value in turned.items()}
    return [*kept, *(Override(key, value) for key, value in values.items())]


def check_reverse(config: RunConfig, run: TrainedRun, sources: Json) -> None:
    """Refuse a run that goes this run's way. `sources` has the digest of the training sources."""
    prepare, ours, theirs = run.settings("prepare"), config.data, run.config.data
    same_text = (prepare.get("whole") or prepare["train"])["source"] == sources["source"]
    if same_text or (isinstance(ours.target, str) and ours.target == theirs.target):
        raise InputError(
            f"data.backtranslation.run: run {run.id} translates the same way as this one; "
            "give one from the target language into the source language, or leave it null"
        )
