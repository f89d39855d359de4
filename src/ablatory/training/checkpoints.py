"""A work folder's files: states to resume from, and weights that may end up in the result."""

import pickle
import zipfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ablatory.errors import RunError
from ablatory.files import replacing
from ablatory.notices import say

Weights = dict[str, Tensor]


def save(value: Any, path: Path) -> None:
    # Through a file object, the scratch name stays out of the archive and the bytes repeat.
    with replacing(path) as scratch, scratch.open("wb") as file:
        torch.save(value, file)


def load(path: Path) -> Any:
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() is not None:  # torch does not look at the checksums
                raise zipfile.BadZipFile
        return torch.load(path, map_location="cpu", weights_only=True)
    except (OSError, RuntimeError, zipfile.BadZipFile, pickle.UnpicklingError):
        raise RunError(f"{path} is damaged or missing") from None


def average(weights: Sequence[Weights]) -> Weights:
    if len(weights) == 1:
        return weights[0]
    return {
        name: torch.stack([each[name] for each in weights]).mean(0)
        if latest.is_floating_point()
        else latest
        for name, latest in weights[-1].items()
    }


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def save_state(self, update: int, state: dict[str, Any]) -> None:
        """Save a state, and keep the one before in case this one is damaged later."""
        save(state, self._path("state", update))
        for old in self._all("state")[:-2]:
            old.unlink()

    def newest_state(self) -> dict[str, Any] | None:
        """The newest state that is whole, along with the weights that it has kept."""
        for path in reversed(self._all("state")):
            try:
                state: dict[str, Any] = load(path)
                for update in state["kept"]:
                    self.weights(update)
            except RunError as error:
                say(f"{error}; resuming from an earlier point")
                path.unlink()
            else:
                return state
        return None

    def save_weights(self, update: int, weights: Weights) -> None:
        save(weights, self._path("weights", update))

    def weights(self, update: int) -> Weights:
        weights: Weights = load(self._path("weights", update))
        return weights

    def drop_weights_except(self, updates: Collection[int]) -> None:
        for path in set(self._all("weights")) - {self._path("weights", at) for at in updates}:
            path.unlink()

    def _path(self, kind: str, update: int) -> Path:
        return self.folder / f"{kind}-{update:09d}.pt"

    def _all(self, kind: str) -> list[Path]:
        return sorted(self.folder.glob(f"{kind}-*.pt"))
