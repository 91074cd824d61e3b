"""Code that runs between steps. `monitors.py` has the callbacks that act on a metric."""

from __future__ import annotations

import sys
import time
from typing import Any

from ournet.fitting.history import History
from ournet.layers.blocks import listed


class Callback:
    """Override any of these. `net` is the `Network`: they may use it, set its weights or its optimizer, and
    set `net.stop_training = True`.
    """

    def on_train_begin(self, net: Any, history: History) -> None:
        pass

    def on_steps_end(self, net: Any, history: History) -> None:
        """Called many times a second, after a run of steps whose length depends on the machine."""

    def on_epoch_end(self, net: Any, history: History) -> None:
        """`history.epochs[-1]` holds the epoch's metrics."""

    def on_train_end(self, net: Any, history: History) -> None:
        pass


class ProgressBar(Callback):
    """A line of text that rewrites itself, which terminals and notebooks both can show."""

    def on_train_begin(self, net: Any, history: History) -> None:
        from tqdm import tqdm

        class Bar(tqdm):
            monitor_interval = 0  # its watcher thread would outlive the fit

        self._bar = Bar(total=history.planned_steps, unit="step", dynamic_ncols=True)

    def on_steps_end(self, net: Any, history: History) -> None:
        latest = history.epochs[-1] if history.epochs else {"loss": float(history.loss[-100:].mean())}
        self._bar.set_postfix(
            {name: value for name, value in latest.items() if name != "step"}, refresh=False
        )
        self._bar.update(history.steps - self._bar.n)

    def on_train_end(self, net: Any, history: History) -> None:
        self._bar.close()


class EpochLines(Callback):
    """A line for each epoch, for logs."""

    def on_train_begin(self, net: Any, history: History) -> None:
        self._began = time.perf_counter()

    def on_epoch_end(self, net: Any, history: History) -> None:
        scores = (f"{name}: {_short(value)}" for name, value in history.epochs[-1].items() if name != "step")
        progress = (
            f"step {history.steps}/{history.planned_steps}",
            f"{time.perf_counter() - self._began:.2f} s",
        )
        print(f"Epoch {len(history.epochs)}", *progress, *scores, sep=" - ", flush=True)


def _short(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def read_callbacks(callbacks: Any, verbose: bool | int | str) -> list[Callback]:
    if isinstance(callbacks, Callback):
        raise TypeError(f"callbacks must be a list, as in callbacks=[{type(callbacks).__name__}(...)]")
    given = listed("callbacks", () if callbacks is None else callbacks)
    for callback in given:
        if not isinstance(callback, Callback):
            raise TypeError(f"each callback must be an ournet.Callback, not {callback!r}")
    if verbose == "auto":
        verbose = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if verbose not in (0, 1, 2):
        raise ValueError(f'verbose must be False, True, 2 for a line per epoch, or "auto", not {verbose!r}')
    return [*given, EpochLines() if verbose == 2 else ProgressBar()] if verbose else list(given)
