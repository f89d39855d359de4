"""Go on training a fertility student, with the teacher as the judge of its own outputs."""

from ablatory.config.schema import RunConfig
from ablatory.files import Json
from ablatory.pipeline.steps import train
from ablatory.pipeline.steps.job import Job, Request, training_pairs

VERSION = 1
CODE: tuple[str, ...] = (*train.CODE, "pipeline/steps/train.py")
LIBRARIES = train.LIBRARIES
USES_TORCH = True


def inputs(config: RunConfig) -> dict[str, str] | None:
    if not config.decoder.finetune:
        return None
    return {**training_pairs(config), "align": "align", "teacher": "teacher", "parent": "train"}


def settings(request: Request) -> Json:
    finetuning = request.config.decoder.finetuning
    assert finetuning is not None
    return {**train.settings(request), "finetuning": finetuning.identity(), **request.teacher}


def make(job: Job) -> Json:
    from ablatory.models.objectives import FineTuning
    from ablatory.pipeline.translator import load_model

    config, chosen = job.config, job.settings["finetuning"]
    gentle = {"lr": chosen["lr"], "schedule": "constant", "warmup": 0.0, "weight_decay": 0.0}
    brief = {"max_epochs": chosen["epochs"], "max_steps": None, "average": 1}
    changes = {
        "optim": config.optim.model_copy(update=gentle),
        "trainer": config.trainer.model_copy(update=brief),
    }
    teacher = load_model(job.inputs["teacher"], job.device)
    objective = FineTuning(teacher, chosen["weight"], config.data.max_length + 1)
    summary = train.train_model(job, config.model_copy(update=changes), objective)
    return _continuing(job.record("parent")["summary"], summary)


def _continuing(before: Json, after: Json) -> Json:
    """The two trainings as one."""
    totals = ("updates", "target_tokens", "seconds", "epochs")
    offsets = {"update": before["updates"], "epoch": before["epochs"], "seconds": before["seconds"]}
    later = [
        point | {key: point[key] + by for key, by in offsets.items()} for point in after["curve"]
    ]
    return after | {
        **{key: before[key] + after[key] for key in totals},
        "checkpoints": [update + before["updates"] for update in after["checkpoints"]],
        "curve": before["curve"] + later,
    }
