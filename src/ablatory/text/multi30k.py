"""Multi30k, task 1 (Elliott et al. 2016): image captions, for non-commercial research."""

from pathlib import Path

from ablatory.errors import InputError, unknown
from ablatory.text.download import data_home, fetch

URL = (
    "https://raw.githubusercontent.com/multi30k/dataset/"
    "a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1"
)
CHECKSUMS = Path(__file__).with_suffix(".sha256")
LANGUAGES = ("en", "de", "fr", "cs")
STEMS = {"train": "train", "valid": "val", "test": "test_2016_flickr"}


def files(split: str, source: str | None, target: str | None, tokenized: bool) -> list[Path]:
    for key, language in (("data.source", source), ("data.target", target)):
        if language not in LANGUAGES:
            raise unknown(f"Multi30k language for {key}", str(language), LANGUAGES)
    if source == target:
        raise InputError(f"data.source and data.target are both {source}; change one")
    checksums = {name: sha for sha, name in map(str.split, CHECKSUMS.read_text().splitlines())}
    pattern = "tok/{}.lc.norm.tok.{}" if tokenized else "raw/{}.{}.gz"
    names = [pattern.format(STEMS[split], language) for language in (source, target)]
    return [
        fetch(data_home() / "multi30k" / name, f"{URL}/{name}", checksums[name]) for name in names
    ]
