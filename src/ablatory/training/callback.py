"""What happens between updates: the curve, validation, checkpoints, and stopping."""

import math
import shutil
import signal
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from itertools import chain
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor

from ablatory.errors import RunError
from ablatory.hyperparameters import Trainer
from ablatory.measurement import Point, Progress
from ablatory.notices import say
from ablatory.training.checkpoints import Checkpoints
from ablatory.training.data_module import MicroBatch, TrainDataModule
from ablatory.training.learner import Learner
from ablatory.training.own_callbacks import states_of
from ablatory.training.validation import Validation

CURVE_POINTS = 100
SECONDS_BETWEEN_REPORTS = 0.5
DIVERGED_AT = 5
"""A loss this many times that of an untrained model counts as diverged."""


@dataclass
class History:
    updates: int = 0
    target_tokens: int = 0
    seconds: float = 0.0
    first_loss: float | None = None
    stopped: bool = False
    """Whether one of the user's callbacks has ended the training."""
    curve: list[Point] = field(default_factory=list)
    window_tokens: int = 0
    window: dict[str, float] = field(default_factory=dict)
    """Token-weighted sums of the losses since the curve's last point."""

    @property
    def validations(self) -> list[Point]:
        return [point for point in self.curve if "valid/loss" in point]


def ranked(validations: list[Point], monitor: str, sign: int) -> list[Point]:
    """Sort the best first; `sign` is 1 if lower is better. The loss settles ties."""
    return sorted(validations, key=lambda at: (sign * at[f"valid/{monitor}"], at["valid/loss"]))


def kept_updates(validations: list[Point], trainer: Trainer, sign: int) -> list[int]:
    order = (
        ranked(validations, trainer.monitor, sign) if trainer.keep == "best" else validations[::-1]
    )
    return sorted(int(point["update"]) for point in order[: trainer.average])


def out_of_patience(validations: list[Point], trainer: Trainer, sign: int) -> bool:
    if trainer.patience is None or not validations:
        return False
    best = ranked(validations, trainer.monitor, sign)[0]
    return sum(point["update"] > best["update"] for point in validations) >= trainer.patience


class ValidateAndCheckpoint(pl.Callback):
    def __init__(
        self,
        learner: Learner,
        feed: TrainDataModule,
        validate: Validation,
        checkpoints: Checkpoints,
        report: Callable[[Progress], None],
    ) -> None:
        self.learner, self.feed, self.validate = learner, feed, validate
        self.checkpoints, self.report = checkpoints, report
        self.settings, self.team = learner.config.trainer, feed.team
        watched = validate.metrics.get(self.settings.monitor)
        self.sign = 1 if watched is None or watched.lower_is_better else -1
        self.history = History()
        self.interrupted = False
        self._callback_states: dict[str, Any] = {}
        # Losses stay on the device until they are needed, so that no update waits for the host.
        self._unread: defaultdict[str, list[Tensor]] = defaultdict(list)
        self._started = self._resumed = self._saved = self._reported = time.perf_counter()

    def restore(self, trainer: pl.Trainer) -> None:
        state = self.team.by_leader(self.checkpoints.newest_state)
        if state and state.get("moments", {}).keys() != self.learner.moments().keys():
            say("the checkpoint is of other code, with other parameters; training starts over")
            self.team.by_leader(shutil.rmtree, self.checkpoints.folder)
        elif state:
            self.learner.model.load_state_dict(state["weights"])
            self.learner.load_moments(state["moments"])
            trainer.precision_plugin.load_state_dict(state["precision"])
            self.learner.average.load(state.get("average", {}))
            self._callback_states = state.get("callbacks", {})
            self.history = History(**state["history"])
            self.feed.start = done = self.history.updates
            # The epoch of the last update is taken up again, since its end is still to be called.
            epoch, loop = (done - 1) // len(self.feed.order), trainer.fit_loop.epoch_loop
            vars(trainer.fit_loop.epoch_progress.current).update(processed=epoch, completed=epoch)
            loop.automatic_optimization.optim_progress.optimizer.step.total.completed = done

    @property
    def finished(self) -> bool:
        history = self.history
        return (
            history.stopped
            or history.updates == self.feed.total
            or out_of_patience(history.validations, self.settings, self.sign)
        )

    def on_fit_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        """Restore the user's callbacks only now, since their `setup` may reset them."""
        for name, state in self._callback_states.items():
            self.learner.own_callbacks[name].load_state_dict(state)

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        # In place of Lightning's handler, which would exit with status 0 in mid-update.
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "interrupted", True))
        self._started = self._resumed = time.perf_counter()
        self._show_scores(trainer)

    def on_train_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        history = self.history
        if trainer.should_stop and not (self.interrupted or self.finished):  # between two epochs
            history.stopped = True
            if history.window_tokens:
                self._add_point()
            if "valid/loss" not in history.curve[-1]:
                self._validate(trainer)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def on_train_batch_end(
        self,
        trainer: pl.Trainer,
        pl_module: pl.LightningModule,
        outputs: Any,
        batch: MicroBatch,
        batch_idx: int,
    ) -> None:
        for name, value in self.learner.latest.items():
            self._unread[name].append(value * batch.tokens)
        if batch.last:
            self.history.target_tokens += batch.all_tokens
            self.history.window_tokens += batch.all_tokens
            self.history.updates += 1
            self._after_update(trainer)

    def _after_update(self, trainer: pl.Trainer) -> None:
        update, total = self.history.updates, self.feed.total
        validate_every = self.settings.validate_every or len(self.feed.order)
        self.learner.average.update_average(update)
        self.history.stopped = self._is_told_to_stop(trainer)
        validating = update % validate_every == 0 or update == total or self.history.stopped
        if validating or update == 1 or update % math.ceil(total / CURVE_POINTS) == 0:
            self._add_point()
        now = time.perf_counter()
        self.history.seconds += now - self._resumed
        if validating:
            self._validate(trainer)
            self.history.stopped |= self._is_told_to_stop(trainer)
            trainer.should_stop = self.finished
        self._resumed = time.perf_counter()

        overdue = now - self._saved > self.settings.checkpoint_seconds
        stopping, overdue = self.team.any(self.interrupted, overdue)
        self.interrupted |= stopping
        if validating or stopping or overdue:
            self._save(trainer)
        if validating or now - self._reported > SECONDS_BETWEEN_REPORTS:
            self._report()
        trainer.should_stop |= stopping

    def _is_told_to_stop(self, trainer: pl.Trainer) -> bool:
        """Ask all ranks, since a callback may stop on what only one of them sees."""
        return bool(self.learner.own_callbacks) and self.team.any(trainer.should_stop)[0]

    def _read_losses(self) -> None:
        own = [(name, x) for name, each in self._unread.items() for x in torch.stack(each).tolist()]
        for name, value in chain(*self.team.gather(own)):
            self.history.window[name] = self.history.window.get(name, 0.0) + value
        self._unread.clear()

    def _add_point(self) -> None:
        self._read_losses()
        history = self.history
        means = {name: total / history.window_tokens for name, total in history.window.items()}
        history.window, history.window_tokens = {}, 0
        history.first_loss = history.first_loss or means["loss"]
        self._check("training", means["loss"])
        history.curve.append(
            {
                "update": history.updates,
                "epoch": round(history.updates / len(self.feed.order), 3),
                "seconds": round(history.seconds, 2),
                "lr": float(f"{self.learner.optimizer.param_groups[0]['lr']:.4g}"),
                **{f"train/{name}": round(mean, 5) for name, mean in means.items()},
            }
        )

    def _check(self, split: str, loss: float) -> None:
        untrained = max(self.history.first_loss or 0.0, math.log(len(self.validate.tokenizer)))
        if not math.isfinite(loss) or loss > DIVERGED_AT * untrained:
            raise RunError(
                f"diverged: the {split} loss was {loss:.4g} at update {self.history.updates}; "
                "try a lower optim.lr or a longer optim.warmup"
            )

    def _validate(self, trainer: pl.Trainer) -> None:
        with self.learner.average.in_place():
            scores = self.validate(self.learner.model)
            self._check("validation", scores["loss"])
            kept_before = kept_updates(self.history.validations, self.settings, self.sign)
            self.history.curve[-1].update({f"valid/{name}": x for name, x in scores.items()})
            self.team.by_leader(self._keep_weights, kept_before)
        self._show_scores(trainer)
        for callback in self.learner.own_callbacks.values():
            callback.on_validation_end(trainer, self.learner)

    def _show_scores(self, trainer: pl.Trainer) -> None:
        """Put the latest validation's point where Lightning's callbacks look for it."""
        for point in self.history.validations[-1:]:
            trainer.callback_metrics.update(
                {k: torch.tensor(x) for k, x in point.items() if "/" in k}
            )

    def _keep_weights(self, kept_before: list[int]) -> None:
        kept = kept_updates(self.history.validations, self.settings, self.sign)
        if self.history.updates in kept:
            self.checkpoints.save_weights(self.history.updates, self.learner.model.state_dict())
        self.checkpoints.drop_weights_except({*kept, *kept_before})  # the older state needs its own

    def _save(self, trainer: pl.Trainer) -> None:
        self._read_losses()
        state = {
            "weights": self.learner.model.state_dict(),
            "moments": self.learner.moments(),
            "precision": trainer.precision_plugin.state_dict(),
            "average": self.learner.average.means,
            "callbacks": states_of(self.learner.own_callbacks),
            "history": asdict(self.history),
            "kept": kept_updates(self.history.validations, self.settings, self.sign),
        }
        self.team.by_leader(self.checkpoints.save_state, self.history.updates, state)
        self._saved = time.perf_counter()

    def _report(self) -> None:
        self._reported = time.perf_counter()
        update = self.history.updates
        pace = (self._reported - self._started) / (update - self.feed.start)
        self.report(
            {"update": update, "total": self.feed.total, "pace": pace, "curve": self.history.curve}
        )
