"""Models of transformers, by their names on the hub or by their folders."""

import re
from pathlib import Path
from typing import Any

from ablatory.config.settings import Settings
from ablatory.errors import InputError
from ablatory.files import Json, digest, file_sha256, read_json, user_path

MODEL_FILE = re.compile(
    r"(?!\.|trainer_state|training_args|.*_results\.)"
    r"(.*\.(json|safetensors|bin|model|spm|tiktoken)|(vocab|merges|dict|added_tokens).*|.*\.codes)"
)
"""Configs, weights and a tokenizer's files, without what a trainer leaves beside them."""
OF_FILES = "files-"
"""What the revision of a folder begins with."""


class HubModel(Settings):
    """A pretrained model, and how text is put to it."""

    name: str
    revision: str | None
    prefix: str | None
    separator: str
    src_lang: str | None
    tgt_lang: str | None


def find_revision(name: str, key: str, wanted: str | None = None) -> str:
    """Return the commit of a model on the hub, or a digest of the files that a folder loads.

    `key` is the setting that holds the name, for messages.
    """
    if folder := _folder(name, wanted):
        files = (x for x in folder.iterdir() if x.is_file() and MODEL_FILE.fullmatch(x.name))
        found = OF_FILES + digest({file.name: file_sha256(file) for file in files})
        if wanted not in (None, found):
            raise InputError(f"the folder {name} does not hold the revision {wanted} of the model")
        return found
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        raise InputError(f"{key}={name} is neither a folder nor a name on the hub")
    return _config_file(name, key, wanted).parent.name


def read_config(name: str, key: str, revision: str | None) -> Json:
    """Return the model's `config.json`, without waiting for transformers to be imported."""
    folder = _folder(name, revision)
    try:
        return dict(
            read_json(folder / "config.json" if folder else _config_file(name, key, revision))
        )
    except (OSError, ValueError, TypeError) as error:
        raise _unloadable(name, key, error) from None


def load_pretrained(kind: str, name: str, key: str, revision: str | None, **options: Any) -> Any:
    """Load a config, tokenizer or model by that class of transformers. No code of its own runs."""
    import transformers

    folder = _folder(name, revision)
    try:
        return getattr(transformers, kind).from_pretrained(
            str(folder or name),
            revision=None if folder else revision,
            trust_remote_code=False,
            **options,
        )
    except (OSError, ValueError) as error:
        raise _unloadable(name, key, error) from None


def _folder(name: str, revision: str | None) -> Path | None:
    """Return the model's folder, or None for a name on the hub."""
    if (folder := user_path(name)).is_dir():
        return folder
    if (revision or "").startswith(OF_FILES):
        raise InputError(f"the model's folder {name} is not here")
    return None


def _config_file(name: str, key: str, revision: str | None) -> Path:
    """Fetch it into its commit's folder: the newest commit, or the cached one without a network."""
    from huggingface_hub import hf_hub_download  # it comes with transformers

    try:
        return Path(hf_hub_download(name, "config.json", revision=revision))
    except (OSError, ValueError) as error:
        raise _unloadable(name, key, error) from None


def _unloadable(name: str, key: str, error: Exception) -> InputError:
    reason = next(iter(str(error).strip().splitlines()), type(error).__name__)
    return InputError(f"{key}={name} cannot be loaded; is it spelt right? {reason}")
