"""`export`."""

import os
import tempfile
from pathlib import Path

from ablatory.engine.store import Store
from ablatory.errors import InputError, unknown
from ablatory.files import Json, user_path
from ablatory.recipes.seq2seq.compiled import check_compilable
from ablatory.recipes.seq2seq.stored import find_trained
from ablatory.text.pretokenized import Pieces
from ablatory.text.tokenizer import TOKENIZER_FILE, Tokenizer
from ablatory.text.vocabulary import load_vocabulary

FORMATS, TYPES = ("ctranslate2",), ("float32", "int8")


def export(
    run: str | Path, output: str | Path, to: str = "ctranslate2", compute_type: str = "float32"
) -> Json:
    """Write a trained run's model, with its tokenizer, into the new folder `output`."""
    for kind, name, known in (("format", to, FORMATS), ("compute type", compute_type, TYPES)):
        if name not in known:
            raise unknown(kind, name, known)
    stored, folder = find_trained(run, Store()), user_path(str(output))
    check_compilable(stored.config, f"run {stored.id}")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already; name a new or empty folder")

    import torch

    from ablatory.models.ctranslate2 import convert
    from ablatory.recipes.seq2seq.translator import load_model

    tokenizer = load_vocabulary(trained := stored.trained())
    if not isinstance(tokenizer, Tokenizer | Pieces):
        raise InputError(f"run {stored.id} has no vocabulary of text")
    model, pieces = (
        load_model(trained, torch.device("cpu")),
        tokenizer.pieces(range(len(tokenizer))),
    )
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            (made := Path(scratch, "model")).mkdir()
            convert(model, pieces, made, stored.config.data.max_length, compute_type == "int8")
            if isinstance(tokenizer, Tokenizer):
                (made / TOKENIZER_FILE).write_bytes(tokenizer.model)
            os.replace(made, folder)
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}") from None
    files = sorted(file.name for file in folder.iterdir())
    return {"format": 1, "run": stored.id, "to": to, "output": str(folder), "files": files}
