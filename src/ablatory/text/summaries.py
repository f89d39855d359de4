"""SciTLDR (Cachola et al. 2020) and CSL (Li et al. 2022): abstracts, with short summaries."""

import csv
import json
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from ablatory.text.download import data_home, fetch
from ablatory.text.lines import read_lines
from ablatory.text.parallel import Split

GITHUB = "https://raw.githubusercontent.com"
SCITLDR = (
    f"{GITHUB}/allenai/scitldr/5ccad9c00a60ad75c9e04abf7f27d0f53f983b20/SciTLDR-Data/SciTLDR-A"
)
CSL = f"{GITHUB}/SunnyGJing/t5-pegasus-chinese/f6bdc0b7effd36d80a27ede3acd8b2c08746441c/data"
STEMS = {"train": "train", "valid": "dev", "test": "test"}
CHECKSUMS = {
    "train.jsonl": "b222771d387be585cfdf5ae957b36757138415a352e0a3e3b23f73f87c3b1119",
    "dev.jsonl": "3191fa98ccc09521332b7a1cd63b1930be4e8df125a235ccd31e40329709525e",
    "test.jsonl": "fb42dd6cd4f4a1928ae8a01a189456fbfe994a07e938bd49f68653933f6503c9",
    "train.tsv": "38191939cacdb684d8bc1aa02365334291350bd22569c28259ec3a415656aff4",
    "dev.tsv": "a6e5909d1f038a56a1bad207e8f663c386aba00ccb7d9092648dc8d2b1672a6a",
    "test.tsv": "d360c8b6bab0951108037b7e4c6dc608fffde43d9e397ddf67de1c28726f71a2",
}


def scitldr(split: str) -> Split:
    name = f"{STEMS[split]}.jsonl"
    file = fetch(data_home() / "scitldr" / name, f"{SCITLDR}/{name}", CHECKSUMS[name])
    return Split(str(file), lambda: _abstracts(file))


def csl(split: str) -> Split:
    name = f"{STEMS[split]}.tsv"
    file = fetch(data_home() / "csl" / name, f"{CSL}/summarization_csl_{name}", CHECKSUMS[name])
    return Split(
        str(file), lambda: (row[::-1] for row in csv.reader(read_lines(file), "excel-tab"))
    )


def _abstracts(file: Path) -> Iterator[list[str]]:
    for record in map(json.loads, read_lines(file)):
        texts = [" ".join(record["source"]), *record["target"]]
        yield [unicodedata.normalize("NFC", " ".join(text.split())) for text in texts]
