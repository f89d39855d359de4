"""Score the outputs, and gather all that a report needs of the run."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ablatory.config.schema import RunConfig
from ablatory.corpora.lines import read_lines
from ablatory.corpora.overlap import count_seen
from ablatory.corpora.words import WORD, source_length
from ablatory.files import Json, digest, write_json
from ablatory.metrics import Conventions, Measurement
from ablatory.pipeline.record import Record
from ablatory.pipeline.steps import finetune, train
from ablatory.pipeline.steps.decode import DECODED
from ablatory.pipeline.steps.job import Job, Request, content, final_weights, training_pairs

VERSION = 1
CODE: tuple[str, ...] = ("metrics",)
LIBRARIES: tuple[str, ...] = ("sacrebleu",)
USES_TORCH = False

RESULT = "result"
SAMPLES_FILE = "samples.json"
SAMPLES = 20


def inputs(config: RunConfig) -> dict[str, str]:
    upstream = {**train.inputs(config), **(finetune.inputs(config) or {})}
    upstream.pop("teacher", None)  # it may be a run of another store
    return {**upstream, "train": final_weights(config), "decode": "decode"}


def settings(request: Request) -> Json:
    return {
        "metrics": {name: metric.identity() for name, metric in request.config.metrics.items()},
        "conventions": request.conventions.identity(),
        **{name: content(getattr(request.corpus, name), "source", "target") for name in DECODED},
    }


def make(job: Job) -> Json:
    conventions = Conventions(**job.settings["conventions"])
    metrics = {name: metric.build(conventions) for name, metric in job.config.metrics.items()}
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
    scores = {
        split: {name: each.score for name, each in measured[split].items()} for split in DECODED
    }

    records = {kind: job.record(kind) for kind in job.inputs}
    prepared = records["prepare"]["summary"] | records.get("distil", {}).get("summary", {})
    training = dict(records["train"]["summary"])
    sources, references = texts["test"]
    tally = records["decode"]["summary"].get("tally", {}).get("test", {})
    run = {
        "data": {"train": prepared["pairs"], **{name: len(outputs[name]) for name in DECODED}},
        "test_sources": digest(sources),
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
        **_unspelt([job.settings, *(each["settings"] for each in records.values())]),
        "outputs": symptoms(outputs["test"], references, tally),
        "curve": training.pop("curve"),
        "valid": {**scores["valid"], "loss": training.pop("valid_loss")},
        "test": scores["test"],
        "train": training,
        "context": records["train"]["context"],
        "code": {
            **{each["id"].split("-")[0]: each["context"]["code"] for each in records.values()},
            "score": job.context["code"],
        },
    }
    Record(
        test_set=digest(wanted["test"]),
        outputs=digest(outputs["test"]),
        measurements=measured["test"],
        source_lengths=np.array([source_length(x, conventions.task) for x in sources]),
        run=run,
    ).save(job.work.output / RESULT)
    samples = zip(*texts["valid"], outputs["valid"][:SAMPLES], strict=False)
    write_json(job.work.output / SAMPLES_FILE, list(samples))
    return scores


def _unspelt(settings: Sequence[Json]) -> Json:
    """Name the inputs that tell two rows of one config apart."""
    keys = ("own_imports", "own_files", "environment")
    found = [each[key] for each in settings for key in keys if key in each]
    return {"unspelt": digest(found)} if found else {}


def symptoms(outputs: list[str], references: Sequence[str | None], tally: Json) -> Json:
    """How a decoder that cannot settle on one translation gives itself away."""
    written, wanted = (
        [WORD.findall(line or "") for line in lines] for lines in (outputs, references)
    )
    words = sum(map(len, written))
    repeats = sum(first == second for line in written for first, second in pairwise(line))
    return {
        "repeated": 100 * repeats / max(1, words),
        "length_ratio": words / max(1, sum(map(len, wanted))),
        "empty": sum(
            not ours and bool(theirs) for ours, theirs in zip(written, wanted, strict=True)
        ),
        **tally,
        **(
            {"passes": tally["passes"] / max(1, sum(map(bool, wanted)))}
            if "passes" in tally
            else {}
        ),
    }
