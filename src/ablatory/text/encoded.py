"""Token ids on disk, written as a stream and read through a memory map."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ablatory.errors import RunError
from ablatory.files import Json
from ablatory.text.mixing import repeated
from ablatory.text.overlap import remembering_sources
from ablatory.text.parallel import Pair
from ablatory.text.settings import Data
from ablatory.text.tokenizer import clip
from ablatory.text.vocabulary import Vocabulary

SIDES = ("source", "target")
ID = np.dtype("<i4")

EncodedPair = tuple[list[int], list[int]]
CHUNK = 10_000


def write_encoded(folder: Path, split: str, chunks: Iterable[list[EncodedPair]]) -> None:
    with ExitStack() as stack:
        files = {
            (side, kind): stack.enter_context((folder / f"{split}.{side}.{kind}").open("wb"))
            for side in SIDES
            for kind in ("tokens", "lengths")
        }
        for chunk in chunks:
            for column, side in enumerate(SIDES):
                sentences = [pair[column] for pair in chunk]
                np.fromiter(chain.from_iterable(sentences), ID).tofile(files[side, "tokens"])
                np.fromiter(map(len, sentences), ID).tofile(files[side, "lengths"])


def packed(rows: Iterable[list[int]]) -> bytes:
    return np.fromiter(chain.from_iterable(rows), ID).tobytes()


def write_fertilities(folder: Path, split: str, shards: Iterable[bytes]) -> None:
    with (folder / f"{split}.fertilities").open("wb") as file:
        file.writelines(shards)


class Sentences:
    """One side of a split, or anything else with a number for each of its tokens."""

    def __init__(self, numbers: Path, lengths: Path) -> None:
        self._numbers = np.asarray(np.memmap(numbers, ID, mode="r"))
        self.lengths = np.fromfile(lengths, ID).astype(np.int64)
        self._ends = np.cumsum(self.lengths)
        if self._ends[-1] != len(self._numbers):
            raise RunError(f"{numbers} is damaged: it does not have the size that {lengths} gives")

    def __len__(self) -> int:
        return len(self.lengths)

    def take(self, rows: Iterable[int]) -> list[NDArray[np.int32]]:
        return [
            self._numbers[self._ends[row] - self.lengths[row] : self._ends[row]] for row in rows
        ]


class EncodedSplit:
    def __init__(self, folder: Path, split: str, aligned: Path | None = None) -> None:
        self.source, self.target = (
            Sentences(folder / f"{split}.{side}.tokens", folder / f"{split}.{side}.lengths")
            for side in SIDES
        )
        self._columns = [self.source, self.target]
        if aligned:
            lengths = folder / f"{split}.source.lengths"
            self._columns.append(Sentences(aligned / f"{split}.fertilities", lengths))

    def take(self, rows: Iterable[int]) -> list[list[NDArray[np.int32]]]:
        """Those pairs' sources and targets, and their fertilities if the split is aligned."""
        return [column.take(rows) for column in self._columns]


def encode_training(folder: Path, pairs: Iterable[Pair], tokenizer: Vocabulary, data: Data) -> Json:
    """Write the usable pairs, and count them and the others."""
    verdicts: Counter[str | None] = Counter()
    counts = Counter({"one_token_targets": 0, "cut_sources": 0})

    def usable(chunk: list[EncodedPair]) -> Iterator[EncodedPair]:
        for source, target in chunk:
            kept = clip(source, data.max_length) if data.cuts_sources else source
            verdicts[verdict := fault((kept, target), data.max_length)] += 1
            if verdict is None:
                counts["one_token_targets"] += len(target) == 2
                counts["cut_sources"] += len(kept) < len(source)
                yield kept, target

    chunks = _chunks(remembering_sources(folder, pairs), tokenizer)
    write_encoded(folder, "train", (list(usable(chunk)) for chunk in chunks))
    return {"pairs": verdicts.pop(None, 0), "dropped": dict(verdicts), **counts}


def encoded_chunks(split: EncodedSplit, times: float) -> Iterator[list[EncodedPair]]:
    """Yield its pairs again, each that many times on average."""
    rows = repeated(range(len(split.source)), times)
    while chunk := list(islice(rows, CHUNK)):
        yield [(x.tolist(), y.tolist()) for x, y in zip(*split.take(chunk), strict=True)]


def encode_validation(
    folder: Path, pairs: Iterable[Pair], tokenizer: Vocabulary, limit: int
) -> None:
    """Write every pair, cut to the limit."""
    chunks = (
        [(clip(source, limit), clip(target, limit)) for source, target in chunk]
        for chunk in _chunks(pairs, tokenizer)
    )
    write_encoded(folder, "valid", chunks)


def fault(pair: EncodedPair, limit: int) -> str | None:
    """Why a pair is not trained on, if it is not."""
    shorter, longer = sorted(len(side) - 1 for side in pair)
    return "empty" if shorter == 0 else "too_long" if longer > limit else None


def _chunks(pairs: Iterable[Pair], tokenizer: Vocabulary) -> Iterator[list[EncodedPair]]:
    remaining = iter(pairs)
    while chunk := list(islice(remaining, CHUNK)):
        sources, targets = zip(*chunk, strict=True)
        yield list(
            zip(tokenizer.encode(sources), tokenizer.encode_targets(targets, sources), strict=True)
        )
