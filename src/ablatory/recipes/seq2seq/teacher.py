"""Who a student's teacher is, and whether it fits what is asked of it."""

import re
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from ablatory.config.overrides import Override
from ablatory.config.tree import flatten
from ablatory.engine.store import read_if_whole
from ablatory.errors import InputError
from ablatory.files import Json, digest, file_sha256
from ablatory.recipes.seq2seq.checks import PIECES_UNKNOWN_TO_TEACHER
from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.recipes.seq2seq.hub_languages import choose_codes
from ablatory.text.languages import language_of
from ablatory.text.parallel import Split

STUDENTS_ALONE = ("decoder", "search", "teacher")
ALWAYS_THE_STUDENTS = ("data", "tokenizer", "launcher", "logger", "metrics", "seed")
MODEL_FILE = re.compile(
    r"(?!\.|trainer_state|training_args|.*_results\.)"
    r"(.*\.(json|safetensors|bin|model|spm|tiktoken)|(vocab|merges|dict|added_tokens).*|.*\.codes)"
)
"""Configs, weights and a tokenizer's files, without what a trainer leaves beside them."""


def with_teacher_overrides(
    config: RunConfig, overrides: Sequence[Override], shared: Sequence[Override]
) -> list[Override]:
    """`overrides`, with `teacher.overrides` filled from the `shared` ones if it is null."""
    if config.teacher.kind != "at" or config.teacher.overrides is not None:
        return list(overrides)
    skipped = (*STUDENTS_ALONE, *ALWAYS_THE_STUDENTS)
    mapping = {x.prefix + x.key: x.value for x in shared if x.group not in skipped}
    return [*overrides, Override("teacher.overrides", mapping)]


def teachers_overrides(config: RunConfig, overrides: Sequence[Override]) -> list[Override]:
    """Those of the AT run that teaches this student."""
    written = config.written()["teacher"].get("overrides")
    own = [Override.of(key, value) for key, value in flatten(written or {}).items()]
    for override in own:
        if override.group in (*STUDENTS_ALONE, "seed"):
            raise InputError(
                f"teacher.overrides cannot set {override.key}: the teacher is a plain AT run "
                "(teacher.seed and teacher.beam_size set its seed and its search)"
            )
    inherited = [x for x in overrides if x.group in ("data", "tokenizer", "launcher", "logger")]
    seed = config.seed if config.teacher.seed is None else config.teacher.seed
    return [*inherited, *own, Override("seed", seed)]


def check_fit(student: RunConfig, teacher: RunConfig, same_vocabulary: bool) -> None:
    in_other_pieces = student.tokenizer.kind == "pretokenized" != teacher.tokenizer.kind
    if student.teacher.distils and in_other_pieces:
        raise InputError(PIECES_UNKNOWN_TO_TEACHER)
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
        ours, theirs = _encoder(student), _encoder(teacher)
        for key in ours | theirs:
            if ours.get(key) != theirs.get(key):
                raise InputError(
                    f"the student's encoder cannot start from the teacher's: {key} is "
                    f"{ours.get(key)} here and {theirs.get(key)} there; "
                    "set teacher.init_encoder=false"
                )


def hub_identity(name: str) -> Json:
    """Name a model on the hub by its commit, and a folder by the files that a model loads."""
    if find_spec("transformers") is None:
        raise InputError('teacher=huggingface needs transformers: pip install ".[huggingface]"')
    if not Path(name).is_dir():
        if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
            raise InputError(f"teacher.name={name} is neither a folder nor a name on the hub")
        return {"commit": _hub_config(name).parent.name}
    files = (x for x in Path(name).iterdir() if x.is_file() and MODEL_FILE.fullmatch(x.name))
    return {"model": digest({file.name: file_sha256(file) for file in files})}


def hub_languages(config: RunConfig, identity: Json, text: Split) -> Json:
    """Return the codes of the corpus's languages, if the teacher is one that needs them."""
    name, revision = str(config.teacher.name), identity.get("commit")
    file = _hub_config(name, revision) if revision else Path(name, "config.json")
    model_type = (read_if_whole(file) or {}).get("model_type", "")
    of_files = text.files.languages() if text.files else [None, None]
    typed = (config.data.source, config.data.target)
    languages = [
        [each for each in names if isinstance(each, str) and language_of(each)]
        for names in zip(typed, of_files, strict=True)
    ]
    return choose_codes(config.teacher, model_type, revision, languages)


def _hub_config(name: str, revision: str | None = None) -> Path:
    """Fetch it into its commit's folder: the newest commit, or the cached one without a network."""
    from huggingface_hub import hf_hub_download  # it comes with transformers

    try:
        return Path(hf_hub_download(name, "config.json", revision=revision))
    except (OSError, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"teacher.name={name} cannot be loaded: {reason}") from None


def _encoder(config: RunConfig) -> Json:
    parts = config.architecture()
    del parts["decoder"], parts["model"]["dropout"], parts["model"]["decoder_layers"]
    attention = {x: y for x, y in parts.pop("attention").items() if not x.endswith("_heads")}
    heads = config.attention.heads_in("encoder")
    counts = {"heads": heads, "kv_heads": config.attention.kv_heads or heads}
    return flatten(parts | {"attention": attention | counts})
