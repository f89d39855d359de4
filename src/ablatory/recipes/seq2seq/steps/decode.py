"""Translate the validation and test sources with the run's search."""

from collections.abc import Sequence

from ablatory.files import Json, write_text
from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.recipes.seq2seq.steps.job import (
    WITH_TORCH,
    Job,
    Request,
    Seq2SeqStep,
    content,
    final_weights,
)

DECODED = ("valid", "test")


class Decode(Seq2SeqStep):
    name, activity = "decode", "decoding"
    is_brief = True
    builds_from = ("train",)
    preloads = WITH_TORCH
    sources = (
        "text/tokenizer.py",
        "text/pretokenized.py",
        "nn",
        "models",
        "search",
        "recipes/seq2seq/translator.py",
        "recipes/seq2seq/steps/decode.py",
    )
    libraries = ("torch",)

    @staticmethod
    def inputs_for(config: RunConfig) -> dict[str, str]:
        rescored = "teacher_model" in config.search.needs
        helpers = ["teacher"] * rescored + ["drafter"] * bool(config.search.drafter)
        return {"train": final_weights(config), **{role: role for role in helpers}}

    @staticmethod
    def settings_for(request: Request) -> Json:
        data = request.config.data
        return {
            **({"tags": {name: data.tag_of(name) for name in DECODED}} if data.tags else {}),
            "search": request.config.search.identity(),
            **({"utility": x.identity()} if (x := request.config.utility) else {}),
            **request.judges(request.config.utility),
            **request.drafter,
            **{name: content(getattr(request.corpus, name), "source") for name in DECODED},
            **(request.teacher if "teacher" in Decode.inputs_for(request.config) else {}),
        }

    def chosen_libraries(self) -> Sequence[str]:
        return ["ctranslate2"] if self.config.search.is_compiled else super().chosen_libraries()

    @staticmethod
    def make(job: Job) -> Json:
        from ablatory.recipes.seq2seq.translator import Translator

        drafter = (x, job.settings["drafts_by"]) if (x := job.inputs.get("drafter")) else None
        models = job.inputs["train"], job.inputs.get("teacher")
        translator = Translator.of_run(job.config, *models, job.device, drafter)
        cut, tally = {}, {}
        for name in DECODED:
            sources, translator.tag = job.split(name).sides()[0], job.config.data.tag_of(name)
            text = "".join(f"{line}\n" for line in translator(sources, job.team))
            job.team.by_leader(write_text, job.work.output / f"{name}.txt", text)
            cut[name], tally[name] = translator.count_too_long(sources), translator.tally(job.team)
        return {"cut": cut, "tally": tally}
