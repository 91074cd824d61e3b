"""The metrics that a user asks for, and what each is given."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ournet.checks.settings import one_of
from ournet.data.classes import step_weights
from ournet.data.reading import Data
from ournet.layers import Mode
from ournet.layers.blocks import listed
from ournet.losses import ClassLoss, CrossEntropy
from ournet.metrics import METRICS, Metric
from ournet.model.architecture import Model
from ournet.scoring import as_target
from ournet.support.arrays import Array

Metrics = dict[str, Metric | Callable[..., Any]]


def read_metrics(model: Model, asked: Any) -> Metrics:
    """From a list of names and functions, or a dictionary that names them."""
    if isinstance(asked, Mapping):
        pairs = list(asked.items())
    else:
        pairs = [(_name(each), each) for each in listed("metrics", () if asked is None else asked)]
    metrics: Metrics = {}
    for name, each in pairs:
        if isinstance(each, str) and one_of("a metric", each.lower(), ("accuracy", *METRICS)) == "accuracy":
            if not isinstance(model.loss, ClassLoss):
                raise ValueError(f"accuracy needs a loss for classes, not {type(model.loss).__name__}")
            continue  # it is always there
        if not isinstance(each, str) and not callable(each):
            raise TypeError(f"a metric is a name or a function of targets and outputs, not {each!r}")
        if not isinstance(name, str) or name in (*metrics, "step", "loss", "accuracy") or name[:4] == "val_":
            raise ValueError(f'a metric cannot be called {name!r} here: name it, as in metrics={{"f1": f1}}')
        metrics[name] = METRICS[each.lower()] if isinstance(each, str) else each
    return metrics


def _name(metric: Any) -> str:
    if isinstance(metric, str):
        return metric.lower()
    return getattr(getattr(metric, "func", metric), "__name__", type(metric).__name__).strip("<>")


def require_measurable(metrics: Metrics, model: Model, data: Data) -> None:
    """Before any weight changes."""
    outputs, width = model.shapes[-1][-1], data.y.shape[-1]
    for name, metric in metrics.items():
        if not isinstance(metric, Metric) or isinstance(model.loss, ClassLoss):
            continue
        if width != outputs:
            raise ValueError(
                f"{name} needs a target for each of {outputs} outputs, not {width}: pass a function"
            )
        if metric.takes != "values":
            data.y.require(lambda part: (part == 0) | (part == 1), f"{name} needs classes, as 0 and 1")


def measure(
    metrics: Metrics, model: Model, data: Data, rows: slice | Array, taken: Array, counted: Array | None
) -> dict[str, float]:
    """Each metric over `rows`, for which the loss took the outputs `taken`. A step counts as a row."""
    chosen = np.ones(taken.shape[:-1], bool) if counted is None else counted
    y, outputs = data.y[rows][chosen], taken[chosen]
    weights = step_weights(data, chosen.shape, rows)[chosen].astype(float)
    if not weights.any():
        return dict.fromkeys(metrics, np.nan)
    if model.fused is not None:
        outputs, _ = model.fused.layer.forward(outputs, (), Mode(False))
    results = {}
    for name, metric in metrics.items():
        if isinstance(metric, Metric):
            results[name] = metric.function(*_compared(model, metric.takes, y, outputs), weights)
        else:
            numbered = isinstance(model.loss, CrossEntropy) and y.shape[1] == 1
            targets = y[:, 0].astype(np.intp) if numbered else y.copy()
            results[name] = _call(
                name, metric, targets, outputs.copy(), None if data.weights is None else weights
            )
    return results


def _compared(model: Model, takes: str, y: Array, outputs: Array) -> tuple[Array, Array]:
    """Targets and outputs in float64, with a column for each class that is judged."""
    loss = model.loss
    if isinstance(loss, ClassLoss) and loss.from_logits:
        outputs, _ = loss.activation().forward(outputs.astype(float), (), Mode(False))
    targets, outputs = as_target(loss, y, outputs).astype(float), outputs.astype(float)
    if takes == "values":
        return targets, outputs
    if not isinstance(loss, CrossEntropy):
        return (targets > 0.5) * 1.0, outputs if takes == "scores" else (outputs > 0.5) * 1.0
    classes = np.arange(outputs.shape[1])
    targets, decisions = (each.argmax(axis=1)[:, None] == classes for each in (targets, outputs))
    # Of two classes, 1 is the positive one. Of more, each that occurs is judged against the rest.
    judged = classes == 1 if len(classes) == 2 else (targets | decisions).any(axis=0)
    return targets[:, judged] * 1.0, (outputs if takes == "scores" else decisions)[:, judged] * 1.0


def _call(name: str, function: Callable[..., Any], y: Array, outputs: Array, weights: Array | None) -> float:
    weighs = weights is not None and "sample_weight" in inspect.signature(function).parameters
    result = function(y, outputs, sample_weight=weights) if weighs else function(y, outputs)
    values = np.asarray(result, float)
    if result is None or (values.size != 1 and values.shape not in (outputs.shape, outputs.shape[:1])):
        raise ValueError(f"the metric {name} must give one number, or one for each row, not {result!r:.60}")
    if values.size == 1:
        return values.item()
    return float(np.average(values.reshape(len(values), -1).mean(axis=1), weights=weights))
