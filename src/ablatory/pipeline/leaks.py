"""Test sentences that a run meets through the model that it starts from or learns from."""

from collections.abc import Iterator
from pathlib import Path

from ablatory.corpora.overlap import MARKS_FILE, count_seen
from ablatory.corpora.parallel import Split
from ablatory.pipeline.catalog import StoredRun
from ablatory.pipeline.store import Store


def seen_by(run: StoredRun, held_out: Split) -> int:
    """Count the split's sources that a run trained on, or any run that it came from."""
    steps = [*run.steps.values(), *run.outside_steps]
    folders = dict.fromkeys(folder for step in steps for folder in _upstream(run.store, step))
    return count_seen([x for x in folders if (x / MARKS_FILE).is_file()], held_out.sides()[0])


def _upstream(store: Store, step: str) -> Iterator[Path]:
    found = [step]
    for each in found:
        found += [x for x in (store.record(each) or {}).get("inputs", {}) if x not in found]
    return map(store.folder, found)
