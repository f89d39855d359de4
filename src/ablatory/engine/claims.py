"""Which steps the commands now running count on, so that `runs prune` spares them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ablatory.engine.store import Store
from ablatory.errors import InputError
from ablatory.files import write_text

PRUNING = "pruning"
"""The lock under which a claim is made, or else the unclaimed is removed."""


class Claim:
    def __init__(self, store: Store, stamp: str) -> None:
        self.store, self.name = store, f"launch-{stamp}"
        self._steps: set[str] = set()
        self._is_held = False

    @contextmanager
    def held(self) -> Iterator[None]:
        lock = self.store.lock(self.name)
        try:
            with self.store.lock(PRUNING):
                lock.acquire()
                self._write()
            self._is_held = True
            yield
        finally:
            self._is_held = False
            lock.release()
            _forget(self.store, self.name)

    def add(self, step_ids: Iterable[str]) -> None:
        new = set(step_ids) - self._steps
        self._steps |= new
        if new and self._is_held:
            with self.store.lock(PRUNING):
                self._write()

    def _write(self) -> None:
        """A full disk must not keep finished runs from a report. With no list, all is claimed."""
        try:
            write_text(_list_of(self.store, self.name), "\n".join(self._steps))
        except OSError:
            _list_of(self.store, self.name).unlink(missing_ok=True)


def steps_in_use(store: Store) -> set[str]:
    """Return the steps that a running command has claimed, or that a worker is making."""
    held = {lock.name for lock in store.home.glob("locks/*") if store.is_locked(lock.name)}
    for name in [name for name in held if name.startswith("launch-")]:
        try:
            held.update(_list_of(store, name).read_text().split())
        except FileNotFoundError:
            if store.is_locked(name):
                raise InputError(
                    f"{store.home} is in use by a command; prune it when that ends"
                ) from None
    return held


def forget_the_dead(store: Store) -> None:
    for name in {file.stem for file in store.home.glob("locks/launch-*")}:
        if not store.is_locked(name):
            _forget(store, name)


def _forget(store: Store, name: str) -> None:
    for file in (_list_of(store, name), store.home / "locks" / name):
        file.unlink(missing_ok=True)


def _list_of(store: Store, name: str) -> Path:
    return store.home / "locks" / f"{name}.steps"
