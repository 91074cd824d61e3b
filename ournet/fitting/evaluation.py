"""Scores over data of any length. It goes through in parts, whose size has no effect on the result."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ournet.data.reading import Data
from ournet.engines.choice import Engines
from ournet.engines.outputs import FOR_LOSS
from ournet.fitting.measuring import Metrics, measure
from ournet.layers import Layer
from ournet.layers.base import DropsMask, Mask
from ournet.losses import ClassLoss
from ournet.model.variables import Variables
from ournet.scoring import Batch, score, what_counts
from ournet.support.arrays import Array
from ournet.support.trees import leaves


def evaluate(
    engines: Engines, variables: Variables, data: Data, engine: str, threads: int | None,
    metrics: Metrics | None = None,
) -> dict[str, float]:  # fmt: skip
    model, loss = engines.model, engines.model.trained_loss
    count = total = scored_steps = right = 0.0
    outputs, counts = [], []
    for batch, output, counted in _parts(engines, variables, data, engine, threads):
        if metrics:
            outputs.append(output)
            counts.append(counted)
        if counted is not None and not counted.any():
            continue
        scored = score(loss, output, batch, counted)
        count, total = count + float(scored.count), total + float(scored.loss) * float(scored.count)
        if isinstance(loss, ClassLoss):
            correct = loss.correct(output, scored.target)
            correct = correct if counted is None else correct[counted]
            scored_steps, right = scored_steps + correct.size, right + float(correct.sum(dtype=float))
    params = leaves(variables.params)
    scores = {
        "loss": total / (count or 1) + float(sum(rule.value(params[at]) for at, rule in model.penalties))
    }
    if isinstance(loss, ClassLoss):
        scores["accuracy"] = right / (scored_steps or 1)
    if metrics:
        everywhere = None if counts[0] is None else np.concatenate(counts)  # type: ignore[arg-type]
        scores |= measure(metrics, model, data, data.rows(slice(None)), np.concatenate(outputs), everywhere)
    return scores


def counted_steps(
    engines: Engines, variables: Variables, data: Data, engine: str, threads: int | None
) -> Mask:
    """For all rows, whatever the subset: false where the loss skips a row or step. None if it skips none."""
    model, data = engines.model, data._replace(subset=None)
    passing = (Layer.next_mask, DropsMask.next_mask)
    if len(model.shapes[-1]) == 1 or all(type(p.layer).next_mask in passing for p in model.single_layers):
        ignores = getattr(model.loss, "ignore_class", None) is not None
        return what_counts(model.loss, data.y[:], None) if ignores else None
    parts = []
    for _, _, counted in _parts(engines, variables, data, engine, threads):
        if counted is None:
            return None
        parts.append(counted)
    return np.concatenate(parts)


def _parts(
    engines: Engines, variables: Variables, data: Data, engine: str, threads: int | None
) -> Iterator[tuple[Batch, Array, Mask]]:
    """Each part's batch, what the loss takes, and which of that counts."""
    for part in engines.estimates.parts(data.x, data.size):
        rows = data.rows(part)
        x = data.x.part(rows)
        batch = Batch(x.source, data.y[rows], None if data.weights is None else data.weights[rows])
        output, *mask = engines.predict(variables, x, engine, threads, FOR_LOSS)
        yield batch, output, what_counts(engines.model.loss, batch.y, mask[0] > 0 if mask else None)
