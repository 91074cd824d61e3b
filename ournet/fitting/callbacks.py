"""Code that runs between steps."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from ournet.checks.settings import flag, number, one_of, whole_number

if TYPE_CHECKING:
    from ournet.fitting.history import History
    from ournet.network import Network
    from ournet.support.arrays import Array


class Callback:
    """Override any of these. They may use the network, set its weights or its optimizer, and set
    `net.stop_training = True`.
    """

    def on_train_begin(self, net: Network, history: History) -> None:
        pass

    def on_steps_end(self, net: Network, history: History) -> None:
        """Called many times a second, after a run of steps whose length depends on the machine."""

    def on_epoch_end(self, net: Network, history: History) -> None:
        """`history.epochs[-1]` holds the epoch's metrics."""

    def on_train_end(self, net: Network, history: History) -> None:
        pass


class EarlyStopping(Callback):
    """Stops after `patience` epochs in a row that do not improve `monitor` by more than `min_delta`.

    Unlike Keras's, it restores the best epoch's weights by default.
    """

    def __init__(
        self,
        monitor: str = "val_loss",
        min_delta: float = 0.0,
        patience: int = 0,
        *,
        mode: str = "auto",
        restore_best_weights: bool = True,
    ) -> None:
        self.monitor = monitor
        self.min_delta = number("min_delta", min_delta)
        self.patience = whole_number("patience", patience, 0)
        self.restore_best_weights = flag("restore_best_weights", restore_best_weights)
        one_of("mode", mode, ("auto", "min", "max"))
        self._sign = -1 if mode == "max" or (mode == "auto" and "accuracy" in monitor) else 1

    def on_train_begin(self, net: Network, history: History) -> None:
        self.best, self.best_epoch = self._sign * math.inf, 0
        self._best_weights: list[Array] | None = None

    def on_epoch_end(self, net: Network, history: History) -> None:
        metrics, epoch = history.epochs[-1], len(history.epochs)
        if self.monitor not in metrics:
            hint = ": give fit validation_data or validation_split" if "val_loss" not in metrics else ""
            raise ValueError(
                f"EarlyStopping monitors {self.monitor!r}, but there is only {list(metrics)}{hint}"
            )
        if self._sign * (self.best - metrics[self.monitor]) > self.min_delta:
            self.best, self.best_epoch = metrics[self.monitor], epoch
            if self.restore_best_weights:
                self._best_weights = net.get_weights()
        elif epoch - self.best_epoch >= self.patience:
            net.stop_training = True

    def on_train_end(self, net: Network, history: History) -> None:
        if self._best_weights is not None:
            net.set_weights(self._best_weights)


class ProgressBar(Callback):
    """A line of text that rewrites itself, which terminals and notebooks both can show."""

    def on_train_begin(self, net: Network, history: History) -> None:
        from tqdm import tqdm

        class Bar(tqdm):
            monitor_interval = 0  # its watcher thread would outlive the fit

        self._bar = Bar(total=history.planned_steps, unit="step", dynamic_ncols=True)

    def on_steps_end(self, net: Network, history: History) -> None:
        latest = history.epochs[-1] if history.epochs else {"loss": float(history.loss[-100:].mean())}
        self._bar.set_postfix(
            {name: value for name, value in latest.items() if name != "step"}, refresh=False
        )
        self._bar.update(history.steps - self._bar.n)

    def on_train_end(self, net: Network, history: History) -> None:
        self._bar.close()
