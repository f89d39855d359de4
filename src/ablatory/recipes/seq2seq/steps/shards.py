"""Long passes over a corpus: they show their progress, and go on where they were stopped."""

import hashlib
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import count, islice
from pathlib import Path
from typing import TypeVar

from ablatory.files import replacing, write_json
from ablatory.notices import say
from ablatory.recipes.seq2seq.steps.job import Job

Item = TypeVar("Item")

REPORT_EVERY = 1000  # pairs
SECONDS_BETWEEN_REPORTS = 0.5


def counted(job: Job, pairs: Iterable[Item], total: int) -> Iterator[Item]:
    """The same pairs, with the step's progress written as they are taken."""
    reported, then = 0, time.monotonic()
    for done, pair in enumerate(pairs):
        if (
            done % REPORT_EVERY == 0
            and (passed := time.monotonic() - then) > SECONDS_BETWEEN_REPORTS
        ):
            job.report({"update": done, "total": total, "pace": passed / max(1, done - reported)})
            reported, then = done, then + passed
        yield pair


def in_shards(
    job: Job, items: Iterable[Item], size: int, make: Callable[[list[Item]], bytes]
) -> Iterator[bytes]:
    """What `make` gives for each `size` items in turn. Every rank makes the same shards."""
    remaining = iter(items)
    if job.leads:
        write_json(job.work.context, job.context)
    for number in count():
        if not (shard := list(islice(remaining, size))):
            return
        file = job.work.checkpoints / f"{number}-of-{size}.shard"
        made = job.team.by_leader(_load, file) if job.place.ranks > 1 else _load(file)
        if made is None:
            made = make(shard)
            if job.leads:
                with replacing(file) as scratch:
                    scratch.write_bytes(hashlib.sha256(made).digest() + made)
        yield made


def _load(file: Path) -> bytes | None:
    if not file.exists():
        return None
    stored = file.read_bytes()
    checksum, made = stored[:32], stored[32:]
    if hashlib.sha256(made).digest() == checksum:
        return made
    say(f"{file} is damaged, and is made again")
    return None
