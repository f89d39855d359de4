"""From pairs of text to pairs of token ids, a chunk at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from ablatory.files import Json
from ablatory.text.encoded import EncodedPair, write_encoded
from ablatory.text.overlap import remembering_sources
from ablatory.text.parallel import Pair
from ablatory.text.settings import Data
from ablatory.text.tokenizer import clip
from ablatory.text.vocabulary import Vocabulary

CHUNK = 10_000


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
