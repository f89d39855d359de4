"""What ablatory adds to a stock Trainer. Each is built on the package that the module uses."""

import re
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from ablatory.engine.step import Context


def logger(pl: ModuleType, context: Context) -> Any:
    """Return a logger that feeds the run's curve, and ignores images and the like."""

    class ToCurve(pl.loggers.logger.DummyLogger):
        def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
            found = {_plain(name): x for name, x in metrics.items() if name != "step"}
            if step is not None:
                context.log(int(step) + 1, **found)  # Lightning counts from 0

    return ToCurve()


def _plain(name: str) -> str:
    """With `on_step` and `on_epoch`, a validation metric's mean ends in `_epoch`."""
    return name.removesuffix("_epoch") if re.match("val", name) else name


def resumable(pl: ModuleType, file: Path, seed: int) -> tuple[Any, Any]:
    """Return a callback that saves to `file` after each epoch, and the plugin that it needs."""
    unwanted: set[Path] = set()

    class LateRemoval(pl.plugins.TorchCheckpointIO):
        """Keeps a replaced best checkpoint for as long as `file` names it."""

        def remove_checkpoint(self, path: Any) -> None:
            unwanted.add(Path(path))

        def save_checkpoint(self, checkpoint: Any, path: Any, *more: Any, **named: Any) -> None:
            unwanted.discard(Path(path))
            super().save_checkpoint(checkpoint, path, *more, **named)

    # As a Checkpoint that comes last, it sees what the other callbacks made of the epoch.
    class SaveEachEpoch(pl.callbacks.Checkpoint):
        def on_train_start(self, trainer: Any, _: Any) -> None:
            if trainer.current_epoch:  # or the first epochs' batches and masks would come again
                pl.seed_everything((seed + 1_000_003 * trainer.current_epoch) % 2**32, workers=True)

        def on_train_epoch_end(self, trainer: Any, _: Any) -> None:
            if trainer.should_stop:  # a checkpoint does not say so, and would train on
                return
            trainer.save_checkpoint(scratch := file.with_suffix(".new"))
            if trainer.is_global_zero:
                scratch.replace(file)
                while unwanted:
                    unwanted.pop().unlink(missing_ok=True)

    return SaveEachEpoch(), LateRemoval()
