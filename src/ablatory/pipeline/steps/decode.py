"""Translate the validation and test sources with the run's search."""

from ablatory.files import Json, write_text
from ablatory.pipeline.steps.job import Job, Request, content

VERSION = 1
INPUTS: tuple[str, ...] = ("train",)
CODE: tuple[str, ...] = ("corpora/tokenizer.py", "nn", "models", "search", "pipeline/translator.py")
USES_TORCH = True

HELD_OUT = ("valid", "test")


def settings(request: Request) -> Json:
    return {
        "search": request.config.search.identity(),
        **{name: content(getattr(request.corpus, name), "source") for name in HELD_OUT},
    }


def make(job: Job) -> Json:
    from ablatory.pipeline.translator import Translator
    from ablatory.training.hardware import choose_device, tune_process

    tune_process(job.context["threads"])
    device = choose_device(job.config.trainer.accelerator, job.slot)
    translator = Translator(job.config, job.inputs["train"], device)
    cut = {}
    for name in HELD_OUT:
        sources, _ = job.split(name).sides()
        write_text(job.work.output / f"{name}.txt", "".join(f"{x}\n" for x in translator(sources)))
        cut[name] = translator.count_too_long(sources)
    return {"cut": cut}
