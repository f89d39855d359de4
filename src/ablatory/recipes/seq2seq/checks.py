"""Refuses a config that cannot work, before anything runs."""

import math

from ablatory.config.settings import validate
from ablatory.errors import InputError
from ablatory.files import Json
from ablatory.hyperparameters import ROLES, Architecture
from ablatory.recipes.seq2seq import compiled
from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.recipes.seq2seq.unused_settings import abilities
from ablatory.text.settings import POINT_TASKS

AT = "ablatory.models.AutoregressiveDecoder"
WAYS_OUT = {
    "absolute_positions": "or its slots would be alike; use positions=sinusoidal, learned or rope",
    "self_attention": "in which it acts; use a Transformer, or positions=sinusoidal",
    "reads_summary": "a decoder that can do without attention; use decoder=at, lstm or cnn",
    "words": "which a set of points lacks; choose another, or a corpus of text",
    "points": "a set of points to work on; use data=convex_hull, delaunay or tsp",
    "tsp": "whose outputs are tours; use data=tsp",
    "teacher_model": "a teacher to score its outputs; add teacher=at or teacher=run",
    "stepwise": "a decoder that writes token by token; use decoder=at, or search=argmax",
    "parallel": "a decoder that fills slots; use search=greedy or beam, or for nat_dag lookahead",
    "plans": "a choice of lengths; use decoder=nat_fertility, nat_length or cmlm",
    "fertility": "which only decoder=nat_fertility has; use search=argmax with this decoder",
    "refinement": "a decoder trained to refine; use decoder=cmlm or diffusion, or search=argmax",
    "graph": "which only decoder=nat_dag has; use that, or this decoder's own search",
    "rescoring": "a decoder that scores a whole target; use decoder=at",
}
PIECES_UNKNOWN_TO_TEACHER = (
    "with tokenizer=pretokenized a teacher must write the same pieces, and this one writes words; "
    "cut its outputs into pieces, and give them as teacher=files"
)


def check_config(tree: Json) -> RunConfig:
    config = validate(RunConfig, tree)
    if config.pretrained:
        _check_pretrained(config)
    _check_components(config)
    _check_task(config)
    _check_mix(config)
    if not config.pretrained:
        _check_heads(config.own_model)
        _check_positions(config.own_model, config.data.max_length)
        _check_decoder(config.own_model, config.data.max_length)
        _check_decoder_only(config.own_model)
    _check_search(config)
    _check_trainer(config)
    _check_teacher(config)
    _check_rdrop(config)
    _check_bpe_dropout(config)
    return config


def _check_pretrained(config: RunConfig) -> None:
    teacher, optim = config.teacher, config.optim
    if config.data.task in POINT_TASKS:
        raise InputError(f"model=pretrained reads text, and {config.data.task} has points")
    if config.decoder.target != AT:
        raise InputError(
            "model=pretrained has its own decoder; to have it teach another, use teacher=run"
        )
    unfit = {
        "decoder.finetune": config.decoder.finetune,
        "decoder.prefix": config.decoder.prefix,
        "optim.rdrop": optim.rdrop,
        "optim.bpe_dropout": optim.bpe_dropout,
        "teacher.init_encoder": teacher.init_encoder,
        "teacher.word_weight": teacher.word_weight,
    }
    for key in filter(unfit.get, unfit):
        raise InputError(f"{key} does not apply to model=pretrained; leave it out")
    if config.is_untrained and (teacher.kind != "none" or config.trainer.init_from):
        raise InputError("trainer.max_steps=0 trains nothing, so it takes no teacher or init_from")


def _check_components(config: RunConfig) -> None:
    provided = {"alignments", "device", "drafter", "utility"}
    for group in () if config.pretrained else ("encoder", "decoder"):
        provided |= abilities(config.own_model, group)
    provided |= {x for component in config.components().values() for x in component.provides}
    provided |= {config.data.task, "points" if config.data.task in POINT_TASKS else "words"}
    provided |= {"teacher_model"} if config.teacher.is_model else set()
    for key, component in config.components().items():
        component.arguments(where=key)
        for need in component.needs:
            if need not in provided:
                way_out = WAYS_OUT.get(need, "which no chosen component lists under `provides`")
                raise InputError(f"{key} ({component.target}) needs '{need}', {way_out}")


def _check_task(config: RunConfig) -> None:
    data, on_points = config.data, config.data.task in POINT_TASKS
    if data.name not in ("files", data.task) and (on_points or data.name in POINT_TASKS):
        raise InputError(f"data={data.name} is no corpus for {data.task}; use data=files")
    reads_points = not config.pretrained and config.own_model.model.source == "points"
    if {config.tokenizer.kind == "points", reads_points} != {on_points}:
        raise InputError(f"tokenizer and model.source must suit data.task={data.task}; leave both")
    _check_tokenizer(config)
    if not config.text_metrics:
        raise InputError("ppl goes beside a metric of the outputs, as in metrics=[ppl,bleu]")
    if (monitor := config.trainer.monitor) == "ppl":
        raise InputError("trainer.monitor=loss follows the perplexity's logarithm; use that")
    if monitor != "loss":
        metric = config.validation_metric(monitor)
        needs = set(metric.needs) & {"points", "tsp"}
        if not metric.is_own and (bool(needs) != on_points or needs - {"points", data.task}):
            raise InputError(f"trainer.monitor={monitor} does not apply to {data.task}")
    if on_points:
        _check_points(config)


def _check_mix(config: RunConfig) -> None:
    data, teacher, back = config.data, config.teacher, config.data.backtranslation
    if data.task != "translation" and (back.text or data.target_first):
        key = "data.backtranslation" if back.text else "data.target_first"
        raise InputError(f"{key} is for translation, and this is {data.task}")
    if data.alignments and (data.fraction < 1 or data.mix or data.tags or back.text):
        raise InputError("data.alignments follows one whole corpus, line by line; leave it null")
    if data.tags and config.tokenizer.kind not in ("bpe", "unigram", "char", "word"):
        raise InputError(f"a tag needs a token, which a {config.tokenizer.kind} vocabulary lacks")
    for split, key in (("valid", "data.tag"), ("test", "data.test_tag")):
        if (tag := data.tag_of(split)) and tag not in data.tags:
            raise InputError(
                f"{key}={tag} stands before no training source, which have {data.tags}"
            )
    if teacher.kind == "files" and (data.mix or data.tags):
        raise InputError(
            "teacher=files replaces all training pairs, so it takes no data.mix or tags"
        )
    if teacher.kind == "huggingface" and data.tags:
        raise InputError("teacher=huggingface cannot read tags; use teacher=at or teacher=run")
    if back.text and teacher.distils and teacher.kind != "at":
        raise InputError(
            "a distilled student leaves data.backtranslation to its teacher, so it needs teacher=at"
        )


def _check_tokenizer(config: RunConfig) -> None:
    tokenizer = config.tokenizer
    if (tokenizer.kind == "pretrained") != bool(config.pretrained):
        raise InputError("tokenizer.kind=pretrained comes with model=pretrained; leave it out")
    is_learnt = tokenizer.kind not in ("points", "pretokenized", "pretrained")
    if is_learnt and tokenizer.vocab_size is None:
        raise InputError("tokenizer.vocab_size is not set")
    if tokenizer.kind == "pretokenized" and tokenizer.placeholders:
        raise InputError("tokenizer=pretokenized has no placeholders; set tokenizer.placeholders=0")
    if tokenizer.kind == "pretokenized" and config.teacher.kind == "huggingface":
        raise InputError(PIECES_UNKNOWN_TO_TEACHER)


def _check_points(config: RunConfig) -> None:
    data = config.data
    if "stepwise" not in config.decoder.provides or config.teacher.kind != "none":
        raise InputError(
            f"{data.task} has exact labels; it needs a stepwise decoder and no teacher"
        )
    if data.task == "tsp" and "coverage" in config.metrics:
        raise InputError("a tour has no coverage; use tour_length or tour_gap")
    if data.test and data.test_points:
        raise InputError("data.test replaces the generated test set; leave data.test_points null")
    most = max([*(data.points or []), *(data.test_points or [])], default=0)
    if data.name == "tsp" and most > 20:
        raise InputError("exact tours are out of reach beyond 20 cities; give data.test a file")
    if (needed := 6 * most if data.task == "delaunay" else most + 1) > data.max_length:
        raise InputError(f"{most} points need data.max_length={needed}; raise it")


def _check_heads(config: Architecture) -> None:
    attention, width = config.attention, config.model.width
    for role in ROLES:
        heads, kv_heads = attention.heads_in(role), attention.kv_heads
        key = "attention.heads" if heads == attention.heads else f"attention.{role}_heads"
        if width % heads and not (attention.key_width and attention.value_width):
            raise InputError(f"{key}={heads} must divide model.width={width}; change either")
        if kv_heads and heads % kv_heads:
            raise InputError(
                f"attention.kv_heads={kv_heads} must divide {key}={heads}; change either"
            )


def _check_positions(config: Architecture, longest: int) -> None:
    positions, attention, width = config.positions, config.attention, config.model.width
    kind, arguments = positions.target.removeprefix("ablatory.nn."), positions.arguments()
    for role in ("encoder", "decoder"):
        key_width = attention.key_width or width // attention.heads_in(role)
        if kind == "Rotary" and key_width % 2:
            raise InputError(
                f"positions=rope turns pairs of channels, but a head's keys are {key_width} wide; "
                "make it even"
            )
    if kind == "Complex" and width % 2:
        raise InputError("positions=complex turns pairs of channels; make model.width even")
    if kind == "T5" and arguments["max_distance"] <= arguments["buckets"] // 2:
        raise InputError("positions.max_distance must exceed half of positions.buckets")
    tables = {
        "positions": kind == "Learned",
        "encoder": config.encoder.arguments().get("pooling") == "concat",
    }
    for group in filter(tables.get, tables):
        covered = getattr(config, group).arguments()["max_length"]
        if covered <= longest:
            raise InputError(
                f"{group}.max_length={covered} must exceed data.max_length={longest}; change either"
            )


def _check_search(config: RunConfig) -> None:
    search = config.search
    if search.is_compiled:
        compiled.check_compilable(config, "search=ctranslate2")
    if len(search.drafter) > 1:
        raise InputError("give search.drafter, a stored run, or search.overrides, but not both")
    if not isinstance(search.drafter.get("overrides", {}), dict):
        raise InputError("search.overrides should be a mapping, such as {decoder:nat_ctc}")
    if config.pretrained and "rescoring" in search.needs:
        raise InputError("this search checks a whole guess at once, which model=pretrained cannot")
    if config.utility and config.data.task in POINT_TASKS:
        raise InputError("search=mbr compares texts, and this task has points")


def _check_trainer(config: RunConfig) -> None:
    trainer = config.trainer
    if trainer.max_epochs is None and trainer.max_steps is None:
        raise InputError("training has no end: set trainer.max_epochs or trainer.max_steps")
    if config.is_untrained and not config.pretrained:
        raise InputError(
            "trainer.max_steps=0 would score random weights; it is for model=pretrained"
        )


def _check_decoder(config: Architecture, longest: int) -> None:
    decoder = config.decoder
    if not decoder.is_own and (offset := decoder.arguments().get("max_offset", longest)) < longest:
        raise InputError(
            f"decoder.max_offset={offset} cannot reach every length within "
            f"data.max_length={longest}; change either"
        )
    if decoder.target == "ablatory.models.DagDecoder" and decoder.arguments()["upsample"] < 2:
        raise InputError("decoder.upsample=1 leaves a graph no room for its start; use 2 or more")
    covered = config.positions.arguments().get("max_length", math.inf)
    if (
        decoder.target == "ablatory.models.EndDecoder"
        and decoder.arguments()["max_slots"] > covered
    ):
        raise InputError(f"decoder.max_slots exceeds positions.max_length={covered}; change either")
    if decoder.finetune and ("fertility" not in decoder.provides or not decoder.finetuning):
        raise InputError("decoder.finetune is for decoder=nat_fertility alone")


def _check_decoder_only(config: Architecture) -> None:
    decoder = config.decoder
    if not config.is_decoder_only:
        return
    if decoder.target != AT and "reads_embeddings" not in decoder.provides:
        raise InputError(
            f"encoder=none leaves the source to the decoder, and {decoder.target} needs an "
            "encoder's states; use decoder=at"
        )
    if config.attention.target == "ablatory.nn.SummaryOnly":
        raise InputError("attention=none needs an encoder's summary, and encoder=none has none")


def _check_teacher(config: RunConfig) -> None:
    teacher, decoder = config.teacher, config.decoder
    required = {"run": "id", "files": "train", "huggingface": "name"}.get(teacher.kind)
    if required and getattr(teacher, required) is None:
        raise InputError(f"teacher={teacher.kind} needs teacher.{required}")
    if not teacher.is_model and (decoder.finetune or teacher.init_encoder or teacher.word_weight):
        raise InputError(
            "decoder.finetune, teacher.init_encoder and teacher.word_weight need a teacher with "
            "the student's vocabulary; add teacher=at or teacher=run"
        )
    if teacher.word_weight and "token_loss" not in decoder.provides:
        raise InputError(
            "teacher.word_weight needs a decoder with one prediction for each target token; "
            "set it to 0"
        )
    if teacher.init_encoder and config.trainer.init_from:
        raise InputError("trainer.init_from sets all the weights; set teacher.init_encoder=false")
    if config.data.alignments and config.data.cuts_sources:
        raise InputError("data.alignments cannot follow sources that are cut; leave it null")
    if (
        config.data.alignments
        and "alignments" in decoder.needs
        and teacher.distils
        and teacher.kind != "files"
    ):
        raise InputError(
            "data.alignments cannot align outputs that the teacher has yet to write; align a "
            "distilled set and give it as teacher=files, or leave data.alignments null"
        )


def _check_rdrop(config: RunConfig) -> None:
    if not config.optim.rdrop:
        return
    if not config.model.dropout:
        raise InputError("optim.rdrop compares passes under dropout; set model.dropout above 0")
    if not {"rescoring", "token_loss"} <= set(config.decoder.provides):
        raise InputError("optim.rdrop needs a decoder such as at, lstm or cnn; set it to 0")
    if config.teacher.word_weight:
        raise InputError("optim.rdrop and teacher.word_weight each replace the loss; choose one")


def _check_bpe_dropout(config: RunConfig) -> None:
    if not config.optim.bpe_dropout:
        return
    if config.tokenizer.kind != "bpe":
        raise InputError("optim.bpe_dropout skips merges, so it needs tokenizer=bpe")
    if "alignments" in config.decoder.needs:
        raise InputError(
            "optim.bpe_dropout changes the tokens that this decoder's alignments count"
        )
