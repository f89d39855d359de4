"""Train, and keep the final weights with the tokenizer that they belong to."""

import gc
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, ClassVar

from ablatory.engine.store import WEIGHTS_FILE, read_if_whole
from ablatory.errors import Restart, SetupError
from ablatory.files import Json, write_json
from ablatory.measurement import Progress
from ablatory.metrics import Conventions
from ablatory.notices import say
from ablatory.recipes.seq2seq.config import RunConfig, packaged_metrics
from ablatory.recipes.seq2seq.steps.job import (
    WITH_TORCH,
    Job,
    Request,
    Seq2SeqStep,
    content,
    training_pairs,
)
from ablatory.text.encoded import EncodedSplit
from ablatory.text.hub_vocabulary import HubVocabulary
from ablatory.text.settings import POINT_TASKS
from ablatory.text.vocabulary import Vocabulary, load_vocabulary, save_vocabulary

if TYPE_CHECKING:
    from ablatory.models import Seq2Seq
    from ablatory.models.objectives import Objective


class Train(Seq2SeqStep):
    name, activity = "train", "training"
    trains = holds_weights = True
    preloads = WITH_TORCH
    sources: ClassVar[Sequence[str]] = (
        "text/batches.py",
        "nn",
        "models",
        "search",
        "training",
        "recipes/seq2seq/steps/train.py",
    )
    libraries = ("torch", "pytorch-lightning", "numpy")

    @staticmethod
    def inputs_for(config: RunConfig) -> dict[str, str] | None:
        aligned, taught = "alignments" in config.decoder.needs, _teaching(config)
        return {
            **training_pairs(config),
            **({"align": "align"} if aligned else {}),
            **({"teacher": "teacher"} if taught else {}),
        }

    @staticmethod
    def settings_for(request: Request) -> Json:
        config, monitor = request.config, request.config.trainer.monitor
        scored = {
            "valid": content(request.corpus.valid, "target"),
            "conventions": request.conventions.identity(),
        }
        if config.pretrained and config.is_untrained:
            seed = {} if config.ignores_seed else {"seed": config.seed}
            model = config.pretrained.identity()
            return config.architecture() | {"model": model} | scored | seed
        return {
            "seed": config.seed,
            **config.architecture(),
            "optim": config.optim.identity(),
            "trainer": config.trainer.identity(),
            **config.callbacks_identity(),
            **_own_monitor(config),
            **request.judges(None if monitor == "loss" else config.validation_metric(monitor)),
            **scored,
            **({"parent": request.parent["weights"]} if request.parent else {}),
            **({"teaching": _teaching(config), **request.teacher} if _teaching(config) else {}),
        }

    def describe(self, progress: Progress) -> str:
        curve, monitor = progress["curve"], self.config.trainer.monitor
        parts = [
            f"step {progress['update']}/{progress['total']}",
            f"loss {curve[-1]['train/loss']:.2f}",
        ]
        scores = [at[f"valid/{monitor}"] for at in curve if "valid/loss" in at]
        return ", ".join([*parts, *(f"valid. {monitor} {score:.2f}" for score in scores[-1:])])

    @staticmethod
    def make(job: Job) -> Json:
        from ablatory.models.objectives import RDrop, WordLevel, own_loss
        from ablatory.recipes.seq2seq.translator import load_model

        if weight := job.config.teacher.word_weight:
            teacher = load_model(job.inputs["teacher"], job.device)
            return train_model(job, job.config, WordLevel(teacher, weight))
        rdrop = job.config.optim.rdrop
        return train_model(job, job.config, RDrop(rdrop) if rdrop else own_loss)


def train_model(job: Job, config: RunConfig, objective: "Objective") -> Json:
    """Train, and whenever memory runs out, resume with each batch split in twice as many parts."""
    from ablatory.training.fit import BatchTooLarge

    earlier = job.team.by_leader(read_if_whole, job.work.splits)
    splits = earlier["splits"] if earlier else 1
    while True:
        if splits > 1:
            job.context["splits"] = splits
        with suppress(BatchTooLarge):
            return _train_in_splits(job, config, objective, splits)
        write_json(job.work.splits, {"splits": (splits := 2 * splits)})
        news = f"out of memory; training goes on with each batch in {splits} parts"
        if job.place.ranks > 1:  # the others are waiting for this rank's gradients
            raise Restart(news)
        say(news)
        gc.collect()  # Lightning's cycles hold the failed attempt's tensors


def _train_in_splits(job: Job, config: RunConfig, objective: "Objective", splits: int) -> Json:
    from ablatory.training import checkpoints
    from ablatory.training.fit import fit, validate_untrained
    from ablatory.training.validation import Validation

    precision = "" if config.is_untrained else job.team.by_leader(_settle_context, job)
    prepared, aligned = job.inputs["prepare"], job.inputs.get("align")
    tokenizer = load_vocabulary(prepared)
    model = _first_model(job, tokenizer).to(job.device)
    conventions = Conventions(**job.settings["conventions"])
    with_bleu = config.trainer.bleu_curve and config.data.task not in POINT_TASKS
    watched = [config.trainer.monitor, *(["bleu", "chrf"] if with_bleu else [])]
    validation = Validation(
        EncodedSplit(prepared, "valid", aligned),
        sources=job.split("valid").sides()[0],
        references=job.split("valid").references(),
        tokenizer=tokenizer,
        search=config.decoder.validate_with.build(),
        metrics={
            name: config.validation_metric(name).build(conventions)
            for name in watched
            if name != "loss"
        },
        max_length=config.data.max_length,
        team=job.team,
    )
    pairs = EncodedSplit(job.inputs[job.pairs], "train", aligned)
    where = job.work.checkpoints, precision, job.report, job.team, splits
    if config.is_untrained:
        summary = validate_untrained(model, validation)
    else:
        summary = fit(model, objective, config, pairs, validation, *where)
    if job.leads:
        checkpoints.save(model.cpu().state_dict(), job.work.output / WEIGHTS_FILE)
        save_vocabulary(tokenizer, job.work.output)
    return summary


def _settle_context(job: Job) -> str:
    """Note what a resumed run must keep, and return the precision."""
    from ablatory.training.hardware import choose_precision

    chosen = choose_precision(job.config.trainer.precision, job.device)
    if job.config.pretrained and (job.config.trainer.precision, chosen) == ("auto", "16-mixed"):
        chosen = "32-true"  # most were trained in bfloat16, and overflow float16
    precision: str = job.context.setdefault("precision", chosen)
    if precision == "16-mixed" and job.device.type == "cpu":
        raise SetupError(
            "it was begun in float16, which needs a GPU; resume it on one, or have it start over "
            "with `ablatory runs prune --unfinished`"
        )
    write_json(job.work.context, job.context)
    return precision


def _first_model(job: Job, vocabulary: Vocabulary) -> "Seq2Seq":
    from ablatory.models import build_model
    from ablatory.models.pretrained.model import PretrainedModel
    from ablatory.recipes.seq2seq.translator import load_model
    from ablatory.training import checkpoints
    from ablatory.training.learner import seed_everything

    seed_everything(job.config.seed)
    model: Seq2Seq
    if pretrained := job.config.pretrained:
        assert isinstance(vocabulary, HubVocabulary)
        model = PretrainedModel(pretrained, vocabulary, trains=not job.config.is_untrained)
    else:
        model = build_model(job.config, len(vocabulary))
    if "parent" in job.inputs:
        model.load_state_dict(checkpoints.load(job.inputs["parent"] / WEIGHTS_FILE))
    elif job.config.teacher.init_encoder:
        teacher = load_model(job.inputs["teacher"], model.device)
        model.encoder.load_state_dict(teacher.encoder.state_dict())
    return model


def _own_monitor(config: RunConfig) -> Json:
    """Describe the watched metric, unless its name says all."""
    if (name := config.trainer.monitor) == "loss" or name in packaged_metrics():
        return {}
    return {"monitor": config.metrics[name].identity()}


def _teaching(config: RunConfig) -> Json:
    """Say what the teacher's model does for training, beyond writing its targets."""
    return config.teacher.model_dump(include={"init_encoder", "word_weight"}, exclude_defaults=True)


class Finetune(Train):
    name, activity = "finetune", "fine-tuning"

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
    """Join the summaries of training and fine-tuning into one."""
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
