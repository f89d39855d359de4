"""Go on training a fertility student, with the teacher as the judge of its own outputs."""

from ablatory.files import Json
from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.recipes.seq2seq.steps.job import Job, Request, training_pairs
from ablatory.recipes.seq2seq.steps.train import Train, train_model


class Finetune(Train):
    name, activity = "finetune", "fine-tuning"
    sources = (*Train.sources, "recipes/seq2seq/steps/finetune.py")

    @staticmethod
    def inputs_for(config: RunConfig) -> dict[str, str] | None:
        if not config.decoder.finetune:
            return None
        return {**training_pairs(config), "align": "align", "teacher": "teacher", "parent": "train"}

    @staticmethod
    def settings_for(request: Request) -> Json:
        finetuning = request.config.decoder.finetuning
        assert finetuning is not None
        return {
            **Train.settings_for(request),
            "finetuning": finetuning.identity(),
            **request.teacher,
        }

    @staticmethod
    def make(job: Job) -> Json:
        from ablatory.models.objectives import FineTuning
        from ablatory.recipes.seq2seq.translator import load_model

        config, chosen = job.config, job.settings["finetuning"]
        gentle = {"lr": chosen["lr"], "schedule": "constant", "warmup": 0.0, "weight_decay": 0.0}
        brief = {"max_epochs": chosen["epochs"], "max_steps": None, "average": 1}
        changes = {
            "optim": config.optim.model_copy(update=gentle),
            "trainer": config.trainer.model_copy(update=brief),
        }
        teacher = load_model(job.inputs["teacher"], job.device)
        objective = FineTuning(teacher, chosen["weight"], config.data.max_length + 1)
        summary = train_model(job, config.model_copy(update=changes), objective)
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
