"""What is measured on a user's own data besides: a constant guess, errors in its units, validation curves."""

from contextlib import suppress
from typing import Any

import numpy as np

from experiments.datasets import Dataset
from experiments.harness.definition import Variant, target_rows
from ournet import Callback, DivergenceError, History, Network, metrics

MAX_CONFUSED_CLASSES = 100
CURVE_POINTS = 100
CURVE_TRAINING_ROWS = 2000


def errors(outputs: np.ndarray, y: np.ndarray, scale: tuple[float, ...]) -> dict[str, float]:
    """RMSE in the targets' own units, and R²: each the mean over the targets, as in scikit-learn."""
    rows = y.astype(float) * scale, outputs.astype(float) * scale, np.ones(len(y))
    return {"test_rmse": metrics.rmse(*rows), "test_r2": metrics.r2(*rows)}


def predicted_classes(net: Network, x: np.ndarray, engine: Any) -> np.ndarray:
    outputs = net.predict(x, engine=engine)
    if outputs.shape[1] == 1:
        return outputs[:, 0] > (0 if getattr(net.loss, "from_logits", False) else 0.5)
    return outputs.argmax(axis=1)


def confusion(y: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray | None:
    """Counts by true class and predicted class."""
    if classes > MAX_CONFUSED_CLASSES:
        return None
    return np.bincount(classes * y + predicted, minlength=classes**2).reshape(classes, classes)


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
    points, trained = {}, variant.network_for(data.x_train, seed=0)
    training = data.x_train[sample], target_rows(trained, data.y_train[sample])
    parts = training, (data.x_test, target_rows(trained, data.y_test))

    class Evaluate(Callback):
        def on_steps_end(self, net: Network, history: History) -> None:
            if (stretch := history.steps * CURVE_POINTS // variant.steps) not in points:
                points[stretch] = history.steps, *(net.evaluate(*rows)["loss"] for rows in parts)

        on_epoch_end = on_steps_end

    # The timed runs report why a model cannot be trained.
    with suppress(DivergenceError, ValueError), np.errstate(all="ignore"):
        variant.fit(trained, data.x_train, data.y_train, callbacks=[Evaluate()])
    return [point for point in points.values() if np.isfinite(point).all()], trained
