"""Scores over data of any length. It goes through in parts, whose size has no effect on the result."""

from __future__ import annotations

from typing import Any

import numpy as np

from ournet.checks.settings import is_built_in
from ournet.data.reading import Data, Rows
from ournet.engines.choice import Engines
from ournet.engines.outputs import FOR_LOSS, scores_of
from ournet.fitting.measuring import Metrics, measure
from ournet.layers import Embedding, Layer
from ournet.layers.base import DropsMask, Mask
from ournet.losses import ClassLoss
from ournet.model.variables import Variables
from ournet.scoring import Batch, mean_score, what_counts
from ournet.step import infer
from ournet.support.arrays import Array
from ournet.support.trees import leaves


def evaluate(
    engines: Engines, variables: Variables, data: Data, engine: str, threads: int | None,
    metrics: Metrics | None = None,
) -> dict[str, float]:  # fmt: skip
    model, loss = engines.model, engines.model.trained_loss
    count = total = scored_steps = right = 0.0
    outputs: list[Array] = []
    counts: list[Any] = []
    for part in engines.estimates.parts(data.x, data.size):
        rows = data.rows(part)
        x = data.x.part(rows)
        batch = Batch(x.source, data.y[rows], None if data.weights is None else data.weights[rows])
        output, mask, losses, *correct = _forward(engines, variables, x, batch.y, engine, threads)
        counted = what_counts(loss, batch.y, mask)
        if metrics:
            outputs.append(output)
            counts.append(counted)
        if counted is not None and not counted.any():
            continue
        scored = mean_score(loss, batch, counted, losses, *correct)
        count, total = count + float(scored.count), total + float(scored.loss) * float(scored.count)
        if correct:
            judged = correct[0] if counted is None else correct[0][counted]
            scored_steps, right = scored_steps + judged.size, right + float(judged.sum(dtype=float))
    params = leaves(variables.params)
    scores = {
        "loss": total / (count or 1) + float(sum(rule.value(params[at]) for at, rule in model.penalties))
    }
    if isinstance(loss, ClassLoss):
        scores["accuracy"] = right / (scored_steps or 1)
    if metrics:
        everywhere = None if counts[0] is None else np.concatenate(counts)
        scores |= measure(metrics, model, data, data.rows(slice(None)), np.concatenate(outputs), everywhere)
    return scores


def _forward(
    engines: Engines, variables: Variables, x: Rows, y: Array, engine: str, threads: int | None
) -> list[Any]:
    """What the loss takes, the mask or None, and the `row_scores`."""
    model = engines.model
    if is_built_in(type(model.trained_loss)):
        wanted = FOR_LOSS._replace(target_shape=y.shape[1:])
        output, *others = engines.predict(variables, x, engine, threads, wanted, y)
        count = 2 if isinstance(model.trained_loss, ClassLoss) else 1
        scores, masks = others[:count], others[count:]
    else:  # a user's loss may not be traceable, or may set rows against each other
        output, *masks = engines.predict(variables, x, engine, threads, FOR_LOSS)
        scores = scores_of(model, output, y)
    return [output, masks[0] > 0 if masks else None, *scores]


def counted_steps(engines: Engines, variables: Variables, data: Data) -> Mask:
    """For all rows, whatever the subset: false where the loss skips a row or step. None if it skips none."""
    model, mask = engines.model, None
    makers = [at for at, place in enumerate(model.places) if not place.is_block and _makes_mask(place.layer)]
    has_steps = len(model.shapes[-1]) > 1
    if makers and has_steps and infer(model.stack, variables, data.x.for_numpy(slice(1)))[1] is not None:
        # Later layers only pass the mask on, so they need not run.
        count = sum(place.depth == 0 for place in model.places[: makers[-1] + 1])
        front = model.stack.changed(layers=model.stack.layers[:count])
        parts = engines.estimates.parts(data.x, len(data.x))
        masks: list[Any] = [infer(front, variables, data.x.for_numpy(part))[1] for part in parts]
        mask = np.concatenate(masks)
    ignores = getattr(model.loss, "ignore_class", None) is not None
    return what_counts(model.loss, data.y[:], mask) if ignores else mask


def _makes_mask(layer: Layer) -> bool:
    if isinstance(layer, Embedding):
        return layer.mask_zero
    return type(layer).next_mask not in (Layer.next_mask, DropsMask.next_mask)
