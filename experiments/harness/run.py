"""What is kept of one run. The timed process imports this, so it needs only NumPy."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

OK = "ok"
FAILED = "failed"
UNSUPPORTED = "cannot express the model"
NOT_INSTALLED = "not installed"

MAX_CURVE_POINTS = 2000
TARGET_WINDOW = 20
MAX_REASON_LENGTH = 300
_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_FOLDERS = re.compile(r"""(?<![\w.)\]])(?:[A-Z]:\\|/(?=\S))[^\n'":,]*[/\\]""")  # of an absolute path


@dataclass(frozen=True)
class Run:
    """A row of runs.csv. Unless `status` is OK, `reason` says why and nothing is measured."""

    variant: str
    contender: str  # a user's file goes by its name, such as "my_net.py"
    seed: int
    status: str
    reason: str = ""
    steps: int | None = None
    train_seconds: float | None = None  # from arrays to trained weights, compiling included
    compile_seconds: float | None = None  # the part of that spent tracing and compiling
    startup_seconds: float | None = None  # starting Python and importing
    peak_rss_mb: float | None = None
    train_loss: float | None = None  # the four scores are of the trained weights, on all rows
    test_loss: float | None = None
    train_accuracy: float | None = None  # a fraction; absent for regression
    test_accuracy: float | None = None
    test_rmse: float | None = None  # these two for a regression on a user's data
    test_r2: float | None = None
    steps_to_target: int | None = None  # absent if the target was never reached
    seconds_to_target: float | None = None
    tuning: str = ""  # the engine that ran, or the peer's settings
    versions: str = ""  # "python 3.12.1, numpy 2.1.0, ..."
    system: str = ""
    cpu: str = ""
    blas: str = ""
    threads: int | None = None
    code: str = ""  # a digest of the source and the library versions
    machine: str = ""  # a digest of the hardware
    commit: str = ""  # of the checkout, with "-dirty" if its code was edited

    def __post_init__(self) -> None:
        """Records get shared, so a reason is one short line, with each path cut down to its last name."""
        reason = _FOLDERS.sub("", _COLOURS.sub("", self.reason))
        object.__setattr__(self, "reason", " ".join(reason.split())[:MAX_REASON_LENGTH])


@dataclass(frozen=True)
class Curves:
    """Batch loss and accuracy before the update of each step in `step`, which counts from 1.

    `accuracy` is None for regression and for a contender that does not report it.
    `probe` holds the trained model's predictions for the experiment's probe inputs.
    """

    step: np.ndarray
    loss: np.ndarray
    accuracy: np.ndarray | None = None
    probe: np.ndarray | None = None
    confusion: np.ndarray | None = None  # a user's test rows, counted by true and predicted class


def thinned(loss: np.ndarray, accuracy: np.ndarray | None, probe: np.ndarray | None) -> Curves:
    """Keep every step of a short run, and evenly spaced steps of a long one, with its first and last."""
    kept = np.linspace(0, len(loss) - 1, min(len(loss), MAX_CURVE_POINTS)).round().astype(np.int32)
    return Curves(
        step=kept + 1,
        loss=np.asarray(loss, np.float32)[kept],
        accuracy=None if accuracy is None else np.asarray(accuracy, np.float32)[kept],
        probe=probe,
    )


def steps_to_target(loss: np.ndarray, target: float) -> int | None:
    """The first step at which the mean of the last `TARGET_WINDOW` batch losses is at most `target`.

    The mean keeps one lucky batch from counting. Early steps use the losses so far.
    """
    sums = np.convolve(np.asarray(loss, np.float64), np.ones(TARGET_WINDOW))[: len(loss)]
    counts = np.minimum(np.arange(1, len(loss) + 1), TARGET_WINDOW)
    reached = np.flatnonzero(sums / counts <= target)
    return int(reached[0]) + 1 if len(reached) else None
