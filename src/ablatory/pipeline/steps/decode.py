"""Translate the validation and test sources with the run's search."""

from ablatory.config.schema import RunConfig
from ablatory.files import Json, write_text
from ablatory.pipeline.steps.job import Job, Request, content, final_weights

VERSION = 1
CODE: tuple[str, ...] = (
    "corpora/tokenizer.py",
    "corpora/pretokenized.py",
    "nn",
    "models",
    "search",
    "pipeline/translator.py",
)
LIBRARIES: tuple[str, ...] = ("torch",)
USES_TORCH = True

DECODED = ("valid", "test")


def inputs(config: RunConfig) -> dict[str, str]:
    rescored = "teacher_model" in config.search.needs
    return {"train": final_weights(config), **({"teacher": "teacher"} if rescored else {})}


def settings(request: Request) -> Json:
    return {
        "search": request.config.search.identity(),
        **{name: content(getattr(request.corpus, name), "source") for name in DECODED},
        **(request.teacher if "teacher" in inputs(request.config) else {}),
    }


def make(job: Job) -> Json:
    from ablatory.pipeline.translator import Translator

    translator = Translator.of_run(
        job.config, job.inputs["train"], job.inputs.get("teacher"), job.device
    )
    cut, tally = {}, {}
    for name in DECODED:
        sources, _ = job.split(name).sides()
        text = "".join(f"{line}\n" for line in translator(sources, job.team))
        job.team.by_leader(write_text, job.work.output / f"{name}.txt", text)
        cut[name], tally[name] = translator.count_too_long(sources), translator.tally(job.team)
    return {"cut": cut, "tally": tally}
