"""The model's loss on each held-out reference, from which perplexity comes."""

from ablatory.files import Json, file_sha256, write_json
from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.recipes.seq2seq.steps.decode import DECODED, Decode
from ablatory.recipes.seq2seq.steps.job import (
    WITH_TORCH,
    Job,
    Request,
    Seq2SeqStep,
    content,
    final_weights,
)
from ablatory.text.tags import tagged
from ablatory.text.tokenizer import TOKENIZER_FILE, clip
from ablatory.text.vocabulary import load_vocabulary

LOSSES_FILE = "losses.json"


class Likelihood(Seq2SeqStep):
    name, activity = "likelihood", "measuring perplexity"
    is_brief = True
    builds_from = ("train",)
    preloads = WITH_TORCH
    sources = (*Decode.sources, "recipes/seq2seq/steps/likelihood.py")
    libraries = ("torch",)

    @staticmethod
    def inputs_for(config: RunConfig) -> dict[str, str] | None:
        is_wanted = config.metrics.keys() - config.text_metrics
        has_one = "rescoring" in config.decoder.provides
        return {"train": final_weights(config)} if is_wanted and has_one else None

    @staticmethod
    def settings_for(request: Request) -> Json:
        splits = {x: content(getattr(request.corpus, x), "source", "target") for x in DECODED}
        return splits | {"tags": {name: request.config.data.tag_of(name) for name in DECODED}}

    @staticmethod
    def make(job: Job) -> Json:
        from ablatory.recipes.seq2seq.translator import load_model
        from ablatory.training.validation import sentence_losses

        trained, limit, found = job.inputs["train"], job.config.data.max_length, {}
        tokenizer = load_vocabulary(trained)
        model = load_model(trained, job.device, tokenizer)
        for name in DECODED:
            sources, targets = zip(*job.split(name), strict=True)
            sides = (
                tokenizer.encode([tagged(x, job.settings["tags"][name]) for x in sources]),
                tokenizer.encode_targets(targets, sources),
            )
            first, second = ([clip(tokens, limit) for tokens in side] for side in sides)
            losses = sentence_losses(model, first, second, job.team)
            found[name] = list(zip(losses, map(len, second), strict=True))
        job.team.by_leader(write_json, job.work.output / LOSSES_FILE, found)
        return {"vocabulary": file_sha256(trained / TOKENIZER_FILE)[:8]}
