"""Train, and keep the final weights with the tokenizer that they belong to."""

from dataclasses import asdict

from ablatory.corpora.encoded import EncodedSplit
from ablatory.corpora.tokenizer import Tokenizer
from ablatory.files import Json, write_json
from ablatory.metrics import Conventions
from ablatory.pipeline.steps.job import Job, Request, content

VERSION = 1
INPUTS: tuple[str, ...] = ("prepare",)
CODE: tuple[str, ...] = ("corpora/batches.py", "nn", "models", "search", "training")
USES_TORCH = True

WEIGHTS_FILE = "weights.pt"


def settings(request: Request) -> Json:
    config = request.config
    return {
        "seed": config.seed,
        **config.architecture(),
        "optim": config.optim.identity(),
        "trainer": config.trainer.identity(),
        "valid": content(request.corpus.valid, "target"),
        "conventions": asdict(request.conventions),
        **({"parent": request.parent["weights"]} if request.parent else {}),
    }


def make(job: Job) -> Json:
    import torch

    from ablatory.models import build_model
    from ablatory.training import checkpoints
    from ablatory.training.fit import fit
    from ablatory.training.hardware import choose_device, choose_precision, tune_process
    from ablatory.training.learner import seed_everything
    from ablatory.training.validation import Validation

    config, prepared = job.config, job.inputs["prepare"]
    tune_process(job.context["threads"])
    device = choose_device(config.trainer.accelerator, job.slot)
    job.context.setdefault("precision", choose_precision(config.trainer.precision, device))
    if device.type == "cuda":
        job.context["hardware"] = torch.cuda.get_device_name(device)
    write_json(job.work.context, job.context)

    tokenizer = Tokenizer.load(prepared)
    seed_everything(config.seed)
    model = build_model(config, len(tokenizer)).to(device)
    if "parent" in job.inputs:
        model.load_state_dict(checkpoints.load(job.inputs["parent"] / WEIGHTS_FILE))
    validation = Validation(
        EncodedSplit(prepared, "valid"),
        references=job.split("valid").sides()[1],
        tokenizer=tokenizer,
        search=config.decoder.validate_with.build(),
        conventions=Conventions(**job.settings["conventions"]),
        max_length=config.data.max_length,
    )
    summary = fit(
        model,
        config,
        EncodedSplit(prepared, "train"),
        validation,
        job.work.checkpoints,
        job.context["precision"],
        report=lambda progress: write_json(job.work.progress, progress, indent=None),
    )
    checkpoints.save(model.cpu().state_dict(), job.work.output / WEIGHTS_FILE)
    tokenizer.save(job.work.output)
    return summary
