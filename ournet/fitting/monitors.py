"""Callbacks that act on a metric, with Keras's arguments."""

from __future__ import annotations

import math
import os
from copy import copy
from pathlib import Path
from typing import Any

from ournet.checks.settings import flag, number, one_of, positive, whole_number
from ournet.fitting.callbacks import Callback
from ournet.fitting.history import History
from ournet.metrics import MODES
from ournet.saving.storage import require_own_suffix
from ournet.schedules import Schedule
from ournet.support.arrays import Array


class Monitor(Callback):
    """Keeps the `best` value of an entry of `history.epochs`, and its `best_epoch`."""

    def __init__(self, monitor: str, mode: str, min_delta: float, verbose: int) -> None:
        if one_of("mode", mode, ("auto", "min", "max")) == "auto":
            mode = MODES.get(str(monitor).removeprefix("val_"), "")
        if not mode:
            raise ValueError(
                f"{type(self).__name__} does not know whether {monitor!r} should rise or fall: "
                'pass mode="max" or mode="min"'
            )
        self.monitor, self.mode, self.verbose = monitor, mode, verbose
        self.min_delta = number("min_delta", min_delta)
        self._forget()

    def _forget(self) -> None:
        self.best, self.best_epoch = math.inf if self.mode == "min" else -math.inf, 0

    def improved(self, history: History) -> bool:
        """Whether the latest epoch beats the best by more than `min_delta`. If so, it becomes the best."""
        latest, name = history.epochs[-1], self.monitor.removeprefix("val_")
        if self.monitor not in latest:
            hint = ""
            if name != self.monitor and "val_loss" not in latest:
                hint = ": give fit validation_data or validation_split"
            elif name in MODES:
                hint = f": give fit metrics=[{name!r}]"
            raise ValueError(
                f"{type(self).__name__} monitors {self.monitor!r}, but there is only {list(latest)}{hint}"
            )
        if self.monitor in ("val_auc", "val_r2") and math.isnan(history.epochs[0][self.monitor]):
            cause = "rows of both classes" if name == "auc" else "two rows"
            raise ValueError(
                f"{self.monitor} is NaN, so it cannot improve: the validation data needs {cause}"
            )
        gain = (self.best - latest[self.monitor]) * (1 if self.mode == "min" else -1)
        if gain > self.min_delta:
            self.best, self.best_epoch = latest[self.monitor], len(history.epochs)
        return gain > self.min_delta

    def _say(self, history: History, event: str) -> None:
        if self.verbose:
            print(f"Epoch {len(history.epochs)}: {event}")


class EarlyStopping(Monitor):
    """Stops after `patience` epochs in a row that do not improve `monitor` by more than `min_delta`.

    Unlike Keras's, it restores the best epoch's weights by default.
    """

    def __init__(
        self, monitor: str = "val_loss", min_delta: float = 0.0, patience: int = 0, *, mode: str = "auto",
        restore_best_weights: bool = True, verbose: int = 0,
    ) -> None:  # fmt: skip
        super().__init__(monitor, mode, min_delta, verbose)
        self.patience = whole_number("patience", patience, 0)
        self.restore_best_weights = flag("restore_best_weights", restore_best_weights)

    def on_train_begin(self, net: Any, history: History) -> None:
        self._forget()
        self._best_weights: list[Array] | None = None

    def on_epoch_end(self, net: Any, history: History) -> None:
        if self.improved(history):
            self._best_weights = net.get_weights() if self.restore_best_weights else None
        elif len(history.epochs) - self.best_epoch >= self.patience:
            net.stop_training = True
            self._say(history, f"stopping early; {self.monitor} was best in epoch {self.best_epoch}")

    def on_train_end(self, net: Any, history: History) -> None:
        if self._best_weights is not None:
            net.set_weights(self._best_weights)


class ReduceLROnPlateau(Monitor):
    """Multiplies the learning rate by `factor` after `patience` epochs without improvement.

    It then waits `cooldown` epochs before it counts again. Each epoch's rate goes into `history.epochs`.
    """

    def __init__(
        self, monitor: str = "val_loss", factor: float = 0.1, patience: int = 10, *, mode: str = "auto",
        min_delta: float = 1e-4, cooldown: int = 0, min_lr: float = 0.0, verbose: int = 0,
    ) -> None:  # fmt: skip
        super().__init__(monitor, mode, min_delta, verbose)
        self.factor, self.min_lr = (
            number("factor", positive("factor", factor), 0, 1),
            number("min_lr", min_lr),
        )
        self.patience = whole_number("patience", patience, 0)
        self.cooldown = whole_number("cooldown", cooldown, 0)

    def on_train_begin(self, net: Any, history: History) -> None:
        if isinstance(net.optimizer.learning_rate, Schedule):
            raise ValueError("ReduceLROnPlateau needs a plain learning_rate, not a schedule")
        self._forget()
        self._waited = self._cooling = 0

    def on_epoch_end(self, net: Any, history: History) -> None:
        rate = history.epochs[-1]["learning_rate"] = net.optimizer.learning_rate
        self._cooling = max(self._cooling - 1, 0)
        if self.improved(history) or self._cooling:
            self._waited = 0
            return
        self._waited += 1
        if self._waited >= self.patience and rate > self.min_lr:
            optimizer = copy(net.optimizer)  # a user's own need not be a dataclass
            vars(optimizer).update(learning_rate=max(rate * self.factor, self.min_lr))
            net.optimizer, self._waited, self._cooling = optimizer, 0, self.cooldown
            self._say(history, f"the learning rate is now {optimizer.learning_rate:g}")


class ModelCheckpoint(Monitor):
    """Saves the network after each epoch, or with `save_best_only` after each best one, over all its fits.

    `filepath` may hold fields such as {epoch:03d} and {val_loss:.2f}.
    """

    def __init__(
        self, filepath: str | os.PathLike[str], monitor: str = "val_loss", *, save_best_only: bool = False,
        mode: str = "auto", verbose: int = 0,
    ) -> None:  # fmt: skip
        super().__init__(monitor, mode, 0, verbose)
        require_own_suffix(filepath)
        self.filepath, self.save_best_only = os.fspath(filepath), flag("save_best_only", save_best_only)

    def on_epoch_end(self, net: Any, history: History) -> None:
        if self.save_best_only and not self.improved(history):
            return
        fields = {**history.epochs[-1], "epoch": len(history.epochs)}
        try:
            path = Path(self.filepath.format(**fields))
        except (KeyError, IndexError) as error:
            raise ValueError(f"filepath has the field {error}, but there is only {list(fields)}") from None
        path.parent.mkdir(parents=True, exist_ok=True)
        net.save(path)
        self._say(history, f"saved {path}")
