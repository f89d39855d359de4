"""Who a student's teacher is, and whether it fits what is asked of it."""

from collections.abc import Sequence

from ablatory.config.overrides import Override
from ablatory.config.tree import flatten
from ablatory.errors import InputError, require
from ablatory.files import Json
from ablatory.hyperparameters import PLACEMENT
from ablatory.recipes.seq2seq.checks import PIECES_UNKNOWN_TO_TEACHER
from ablatory.recipes.seq2seq.compiled import check_compilable
from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.text.hub import OF_FILES, find_revision
from ablatory.text.settings import Data

STUDENTS_ALONE = ("decoder", "search", "teacher")
ALWAYS_THE_STUDENTS = ("data", "tokenizer", "launcher", "logger", "metrics", "seed")


def with_teacher_overrides(
    config: RunConfig, overrides: Sequence[Override], shared: Sequence[Override]
) -> list[Override]:
    """Return `overrides`, with a null `teacher.overrides` filled from the `shared` ones."""
    if config.teacher.kind != "at" or config.teacher.overrides is not None:
        return list(overrides)
    skipped = (*STUDENTS_ALONE, *ALWAYS_THE_STUDENTS)
    mapping = {x.prefix + x.key: x.value for x in shared if x.group not in skipped}
    return [*overrides, Override("teacher.overrides", mapping)]


def teachers_overrides(config: RunConfig, overrides: Sequence[Override]) -> list[Override]:
    """Return the overrides of the AT run that teaches this student."""
    written = config.written()["teacher"].get("overrides")
    own = [Override.of(key, value) for key, value in flatten(written or {}).items()]
    for override in own:
        if override.group in (*STUDENTS_ALONE, "seed"):
            raise InputError(
                f"teacher.overrides cannot set {override.key}: the teacher is a plain AT run "
                "(teacher.seed and teacher.beam_size set its seed and its search)"
            )
    has_tokenizer = any(x.key == "model.name" for x in own)  # a pretrained model brings its own
    groups = ("data", "launcher", "logger", *(() if has_tokenizer else ("tokenizer",)))
    inherited = [x for x in overrides if x.group in groups]
    if not any(x.key == "trainer" for x in own):
        inherited += [Override(f"trainer.{x}", getattr(config.trainer, x)) for x in PLACEMENT]
    seed = config.seed if config.teacher.seed is None else config.teacher.seed
    return [*inherited, *own, Override("seed", seed)]


def check_fit(student: RunConfig, teacher: RunConfig, same_vocabulary: bool) -> None:
    in_other_pieces = student.tokenizer.kind == "pretokenized" != teacher.tokenizer.kind
    if student.teacher.distils and in_other_pieces:
        raise InputError(PIECES_UNKNOWN_TO_TEACHER)
    if student.teacher.distils and student.teacher.engine != "torch":
        check_compilable(teacher, f"teacher.engine={student.teacher.engine}")
    ours, theirs = student.data, teacher.data
    if student.teacher.distils and (ours.tags or theirs.tags) and not _has_tags(theirs, ours):
        raise InputError(
            f"the teacher knows the tags {theirs.tags} and the student's sources have {ours.tags}; "
            "give both the same"
        )
    uses = {
        "teacher.init_encoder": (student.teacher.init_encoder, "set it to false"),
        "teacher.word_weight": (student.teacher.word_weight, "set it to 0"),
        "decoder.finetune": (student.decoder.finetune, "set it to false"),
        "this search": ("teacher_model" in student.search.needs, "choose another"),
    }
    for use, (wanted, way_out) in uses.items():
        if wanted and not same_vocabulary:
            raise InputError(
                f"{use} needs the teacher's vocabulary, but its corpus or tokenizer differs from "
                f"the student's; give both the same, or {way_out}"
            )
    if not {"stepwise", "rescoring"} <= set(teacher.decoder.provides):
        raise InputError(
            "a teacher's decoder must provide `stepwise` and `rescoring`, as `at` does"
        )
    if teacher.data.max_length < student.data.max_length:
        raise InputError(
            f"the teacher reads at most {teacher.data.max_length} tokens; lower the student's "
            f"data.max_length={student.data.max_length} to that"
        )
    if student.teacher.init_encoder:
        here, there = _encoder(student), _encoder(teacher)
        for key in here | there:
            if here.get(key) != there.get(key):
                raise InputError(
                    f"the student's encoder cannot start from the teacher's: {key} is "
                    f"{here.get(key)} here and {there.get(key)} there; "
                    "set teacher.init_encoder=false"
                )


def hub_identity(name: str) -> Json:
    """Name a model on the hub by its commit, and a folder by the files that a model loads."""
    require("transformers", "teacher=huggingface", extra="huggingface")
    found = find_revision(name, "teacher.name")
    return {"model": found[len(OF_FILES) :]} if found.startswith(OF_FILES) else {"commit": found}


def _has_tags(teacher: Data, student: Data) -> bool:
    return set(student.tags) <= set(teacher.tags) and bool(
        student.tags or not teacher.tag_of("valid")
    )


def _encoder(config: RunConfig) -> Json:
    parts = config.architecture()
    del parts["decoder"], parts["model"]["dropout"], parts["model"]["decoder_layers"]
    attention = {x: y for x, y in parts.pop("attention").items() if not x.endswith("_heads")}
    heads = (chosen := config.own_model.attention).heads_in("encoder")
    counts = {"heads": heads, "kv_heads": chosen.kv_heads or heads}
    return flatten(parts | {"attention": attention | counts})
