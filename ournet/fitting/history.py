"""What a call of `fit` recorded."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from ournet.checks.settings import one_of
from ournet.data.batches import Chunk
from ournet.support.arrays import Array

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class History:
    """`loss` and `accuracy` have a value for each step, taken before its update.

    `epochs` has a dictionary for each finished epoch: the step count, the means over its rows, the
    metrics asked for, and with validation each of those again, as in `val_loss`.
    """

    def __init__(self, planned_steps: int, classifies: bool, asked: Iterable[str] = ()) -> None:
        self.planned_steps = planned_steps
        self.steps = 0
        self.epochs: list[dict[str, float]] = []
        self.engine = self.engine_reason = ""
        self.compile_seconds = 0.0
        self.metrics = ("loss", "accuracy", *asked) if classifies else ("loss", *asked)
        self._scores: list[Array] = []
        self._epoch_totals, self._epoch_sizes = np.zeros((2, 2))

    @classmethod
    def of_one_step(cls, scores: Array, classifies: bool) -> History:
        history, (loss, accuracy) = cls(1, classifies), scores.tolist()
        history.steps, history._scores = 1, [scores[None].copy()]
        history.epochs.append({"step": 1, "loss": loss} | ({"accuracy": accuracy} if classifies else {}))
        return history

    @property
    def _for_steps(self) -> tuple[str, ...]:
        return ("loss", "accuracy") if "accuracy" in self.metrics else ("loss",)

    @property
    def loss(self) -> Array:
        return self._all_scores()[:, 0]

    @property
    def accuracy(self) -> Array | None:
        return self._all_scores()[:, 1] if "accuracy" in self.metrics else None

    def _all_scores(self) -> Array:
        if len(self._scores) != 1:
            self._scores = [np.concatenate(self._scores)] if self._scores else []
        return self._scores[0] if self._scores else np.empty((0, 2))

    def record(self, chunk: Chunk, scores: Array, closes_epoch: bool, counts: Array | None = None) -> None:
        """With `closes_epoch`, the steps after the last whole epoch count as one too.

        As in Keras, a batch's loss weighs as its rows do, and its accuracy as their `counts` of real steps.
        """
        sizes = np.repeat(np.diff(chunk.bounds)[:, None], 2, axis=1)
        if counts is not None:
            sizes[:, 1] = np.add.reduceat(counts[chunk.order], chunk.bounds[:-1])
        for start, stop in pairwise(sorted({0, *chunk.epoch_ends, len(scores)})):
            self._epoch_totals += np.einsum("ij,ij->j", sizes[start:stop], scores[start:stop])
            self._epoch_sizes += sizes[start:stop].sum(axis=0)
            if stop < len(scores) or stop in chunk.epoch_ends[-1:] or closes_epoch:
                means = (self._epoch_totals / np.maximum(self._epoch_sizes, 1)).tolist()
                self.epochs.append(
                    {"step": self.steps + stop, **dict(zip(self._for_steps, means, strict=False))}
                )
                self._epoch_totals, self._epoch_sizes = np.zeros((2, 2))
        self._scores.append(scores)
        self.steps += len(scores)

    def to_frame(self, per: str = "epoch") -> pd.DataFrame:
        """A data frame with a row for each "epoch" or each "step", numbered from 1."""
        import pandas as pd

        by_step = one_of("per", per, ("epoch", "step")) == "step"
        frame = pd.DataFrame(
            {name: getattr(self, name) for name in self._for_steps} if by_step else self.epochs
        )
        return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name=per))

    def plot(self) -> Figure:
        """Draw each metric against the step: for batches, for epochs, and on the validation data."""
        import matplotlib.pyplot as plt

        rows = -(-len(self.metrics) // 3)
        columns = -(-len(self.metrics) // rows)
        figure = plt.figure(figsize=(5.5 * columns, 4 * rows), layout="constrained")
        steps = [epoch["step"] for epoch in self.epochs]
        styles: dict[str, dict[str, Any]] = {
            "": {"label": "training, epoch", "color": "#0072B2"},
            "val_": {"label": "validation", "color": "#D55E00", "linestyle": "--"},
        }
        for panel, name in enumerate(self.metrics, 1):
            axes = figure.add_subplot(rows, columns, panel)
            if name in self._for_steps:
                each = np.arange(1, self.steps + 1), getattr(self, name)
                axes.plot(*each, color="0.8", linewidth=0.6, label="training, batch")
            for prefix, style in styles.items():
                if self.epochs and prefix + name in self.epochs[0]:
                    values = [epoch.get(prefix + name, np.nan) for epoch in self.epochs]
                    axes.plot(steps, values, marker="o" if len(steps) < 30 else "", markersize=3, **style)
            logarithmic = name == "loss" and bool((self.loss > 0).all())
            label = name.upper() if name in ("auc", "mae", "mse", "rmse") else name.capitalize()
            axes.set(xlabel="Step", ylabel=label, yscale="log" if logarithmic else "linear")
            axes.legend()
        return figure
