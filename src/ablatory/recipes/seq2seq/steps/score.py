"""Score the outputs, and gather all that a report needs of the run."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ablatory.engine.result import Result, unspelt
from ablatory.engine.step import Resources
from ablatory.files import Json, digest, read_json, write_json
from ablatory.metrics import Conventions, Measurement, Perplexity
from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.recipes.seq2seq.steps.decode import DECODED
from ablatory.recipes.seq2seq.steps.job import (
    Job,
    Request,
    Seq2SeqStep,
    content,
    final_weights,
    training_pairs,
)
from ablatory.recipes.seq2seq.steps.likelihood import LOSSES_FILE, Likelihood
from ablatory.recipes.seq2seq.steps.train import Finetune, Train
from ablatory.recipes.seq2seq.stored import SAMPLES_FILE
from ablatory.text.lines import read_lines
from ablatory.text.overlap import count_seen
from ablatory.text.words import WORD, source_length

SAMPLES = 20


class Score(Seq2SeqStep):
    name, activity = "score", "scoring"
    is_brief = True
    reads_weights = False
    sources = ("metrics", "recipes/seq2seq/steps/score.py")
    libraries = ("sacrebleu",)

    @staticmethod
    def inputs_for(config: RunConfig) -> dict[str, str]:
        upstream = {**(Train.inputs_for(config) or {}), **(Finetune.inputs_for(config) or {})}
        upstream.pop("teacher", None)  # it may be a run of another store
        upstream |= {"likelihood": "likelihood"} if Likelihood.inputs_for(config) else {}
        return {**upstream, "train": final_weights(config), "decode": "decode"}

    @staticmethod
    def settings_for(request: Request) -> Json:
        return {
            "metrics": {name: metric.identity() for name, metric in request.config.metrics.items()},
            **request.judges(*request.config.metrics.values()),
            "conventions": request.conventions.identity(),
            **{
                name: content(getattr(request.corpus, name), "source", "target") for name in DECODED
            },
        }

    @classmethod
    def resources_for(cls, config: RunConfig) -> Resources | None:
        has_model = any("device" in metric.needs for metric in config.metrics.values())
        return Resources(config.trainer.accelerator, chosen_by="trainer") if has_model else None

    @staticmethod
    def make(job: Job) -> Result:
        if "judges" in job.settings:
            _ = job.device  # their models follow the process onto its GPU
        conventions = Conventions(**job.settings["conventions"])
        metrics = {
            name: metric.build(conventions) for name, metric in job.config.text_metrics.items()
        }
        outputs = {name: list(read_lines(job.inputs["decode"] / f"{name}.txt")) for name in DECODED}
        texts = {name: job.split(name).sides() for name in DECODED}
        wanted = {name: job.split(name).references() for name in DECODED}
        measured: dict[str, dict[str, Measurement]] = {
            split: {
                name: metric(outputs[split], wanted[split], texts[split][0])
                for name, metric in metrics.items()
            }
            for split in DECODED
        }
        records = {kind: job.record(kind) for kind in job.inputs}
        if "likelihood" in records:
            vocabulary = records["likelihood"]["summary"]["vocabulary"]
            for split, losses in read_json(job.inputs["likelihood"] / LOSSES_FILE).items():
                found = Perplexity.of(losses, vocabulary)
                measured[split] = {x: measured[split].get(x, found) for x in job.config.metrics}
        valid = {name: each.score for name, each in measured["valid"].items()}
        prepared = records["prepare"]["summary"] | records[job.pairs]["summary"]
        training = dict(records["train"]["summary"])
        sources, references = texts["test"]
        tally = records["decode"]["summary"].get("tally", {}).get("test", {})
        run = {
            "data": {"train": prepared["pairs"], **{name: len(outputs[name]) for name in DECODED}},
            "test_sources": digest(sources),
            "valid_set": digest([texts["valid"][0], wanted["valid"]]),
            "vocabulary": prepared["vocabulary"],
            "dropped": prepared["dropped"],
            "one_token_targets": prepared.get("one_token_targets"),
            "cut": {
                "train": prepared.get("cut_sources", 0),
                **({"teacher": cut} if (cut := prepared.get("cut_by_teacher")) else {}),
                **records["decode"]["summary"]["cut"],
            },
            "origin": prepared.get("origin"),
            "seen_in_training": count_seen(
                [job.inputs[x] for x in training_pairs(job.config)], sources
            ),
            "unspelt": unspelt([job.settings, *(each["settings"] for each in records.values())]),
            "outputs": symptoms(outputs["test"], sources, references, tally),
            "curve": training.pop("curve"),
            "valid": {**valid, "loss": training.pop("valid_loss")},
            "train": training,
            "context": records["train"]["context"],
            "code": {
                **{each["id"].split("-")[0]: each["context"]["code"] for each in records.values()},
                "score": job.context["code"],
            },
        }
        lengths = np.array([source_length(x, conventions.task) for x in sources])
        digests = digest(outputs["test"]), digest(wanted["test"])
        samples = zip(*texts["valid"], outputs["valid"][:SAMPLES], strict=False)
        write_json(job.work.output / SAMPLES_FILE, list(samples))
        result = Result(measured["test"], *digests, lengths=lengths).with_saved_run(run)
        return replace(result, valid_measurements=measured["valid"])


def symptoms(
    outputs: list[str], sources: Sequence[str], references: Sequence[str | None], tally: Json
) -> Json:
    """Measure how a decoder that cannot settle on one translation gives itself away."""
    written, wanted = (
        [WORD.findall(line or "") for line in lines] for lines in (outputs, references)
    )
    words, passes = sum(map(len, written)), tally.get("passes")
    repeats = sum(first == second for line in written for first, second in pairwise(line))
    return {
        "repeated": 100 * repeats / max(1, words),
        "length_ratio": words / max(1, sum(map(len, wanted))),
        "empty": sum(
            not ours and bool(theirs) for ours, theirs in zip(written, wanted, strict=True)
        ),
        **tally,
        **({"passes": passes / max(1, sum(map(bool, sources)))} if passes else {}),
        **({"accepted": tally["accepted"] / passes} if passes and "accepted" in tally else {}),
    }
