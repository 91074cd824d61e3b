"""What is measured on a user's own data besides: a constant guess, errors in its units, validation curves."""

from contextlib import suppress
from typing import Any

import numpy as np

from experiments.datasets import Dataset
from experiments.harness.definition import Variant
from ournet import Callback, DivergenceError, History, Network

MAX_CONFUSED_CLASSES = 100
CURVE_POINTS = 100
CURVE_TRAINING_ROWS = 2000


def errors(outputs: np.ndarray, y: np.ndarray, scale: tuple[float, ...]) -> dict[str, float]:
    """RMSE in the targets' own units, and R²: each the mean over the targets, as in scikit-learn."""
    squared, variance = np.square(outputs - y.astype(float)).mean(axis=0), y.var(axis=0, dtype=float)
    r2 = 1 - np.divide(squared, variance, out=np.sign(squared), where=variance > 0)
    return {"test_rmse": float(np.mean(np.sqrt(squared) * scale)), "test_r2": float(r2.mean())}


def confusion(net: Network, x: np.ndarray, y: np.ndarray) -> np.ndarray | None:
    """Counts by true class and predicted class."""
    outputs = net.predict(x, engine="numpy")
    if outputs.shape[1] == 1:  # the other class gets the threshold
        outputs = np.hstack(
            [np.full_like(outputs, 0 if getattr(net.loss, "from_logits", False) else 0.5), outputs]
        )
    if (classes := outputs.shape[1]) > MAX_CONFUSED_CLASSES:
        return None
    return np.bincount(classes * y + outputs.argmax(axis=1), minlength=classes**2).reshape(classes, classes)


def baseline(data: Dataset) -> dict[str, Any]:
    """The scores of always guessing the training rows' mean, or their commonest class."""
    if not data.class_names:
        mean = data.y_train.mean(axis=0, dtype=float)
        return {"label": "always the mean", **errors(mean, data.y_test, data.target_scale)}
    majority = np.bincount(data.y_train).argmax()
    return {
        "label": f"always {data.class_names[majority][:20]}",
        "train_accuracy": np.mean(data.y_train == majority),
        "test_accuracy": np.mean(data.y_test == majority),
    }


def validation_curve(variant: Variant, data: Dataset) -> tuple[list[Any], Network]:
    """Steps, with the loss on training and on test rows; and the network. It trains again, untimed."""
    sample = slice(None, None, -(-len(data.x_train) // CURVE_TRAINING_ROWS))
    parts = (data.x_train[sample], data.y_train[sample]), (data.x_test, data.y_test)
    points, trained = {}, variant.network_for(data.x_train, seed=0)

    class Evaluate(Callback):
        def on_steps_end(self, net: Network, history: History) -> None:
            if (stretch := history.steps * CURVE_POINTS // variant.steps) not in points:
                points[stretch] = history.steps, *(net.evaluate(*rows)["loss"] for rows in parts)

        on_epoch_end = on_steps_end

    # The timed runs report why a model cannot be trained.
    with suppress(DivergenceError, ValueError), np.errstate(all="ignore"):
        variant.fit(trained, data.x_train, data.y_train, callbacks=[Evaluate()])
    return [point for point in points.values() if np.isfinite(point).all()], trained
