"""Scores over data of any length. It goes through in parts, whose size has no effect on the result."""

from __future__ import annotations

from typing import Any

import numpy as np

from ournet.checks.settings import is_built_in
from ournet.data.reading import Data
from ournet.engines.choice import Engines
from ournet.engines.outputs import FOR_LOSS
from ournet.fitting.measuring import Metrics, measure
from ournet.layers import Embedding, Layer
from ournet.layers.base import DropsMask, Mask
from ournet.losses import ClassLoss
from ournet.model.variables import Variables
from ournet.scoring import Batch, as_target, mean_score, row_scores, what_counts
from ournet.step import infer
from ournet.support.arrays import Array
from ournet.support.trees import leaves


def evaluate(
    engines: Engines, variables: Variables, data: Data, engine: str, threads: int | None,
    metrics: Metrics | None = None,
) -> dict[str, float]:  # fmt: skip
    model, loss = engines.model, engines.model.trained_loss
    # A user's loss may not be traceable, or may set rows against each other.
    is_traced, has_classes = is_built_in(type(loss)), isinstance(loss, ClassLoss)
    wanted = FOR_LOSS._replace(target_shape=data.y.shape) if is_traced else FOR_LOSS
    count = total = scored_steps = right = 0.0
    outputs: list[Array] = []
    counts: list[Any] = []
    for part in engines.estimates.parts(data.x, data.size):
        rows = data.rows(part)
        x = data.x.part(rows)
        batch = Batch(x.source, data.y[rows], None if data.weights is None else data.weights[rows])
        output, *others = engines.predict(variables, x, engine, threads, wanted, *[batch.y] * is_traced)
        masks = len(others) - is_traced * (1 + has_classes)
        mask, each = others[:masks], others[masks:]
        counted = what_counts(loss, batch.y, mask[0] > 0 if mask else None)
        if metrics:
            outputs.append(output)
            counts.append(counted)
        if counted is not None and not counted.any():
            continue
        each = each or row_scores(loss, output, as_target(loss, batch.y, output))
        scored = mean_score(loss, batch, counted, *each)
        count, total = count + float(scored.count), total + float(scored.loss) * float(scored.count)
        if has_classes:
            correct = each[1] if counted is None else each[1][counted]
            scored_steps, right = scored_steps + correct.size, right + float(correct.sum(dtype=float))
    params = leaves(variables.params)
    scores = {
        "loss": total / (count or 1) + float(sum(rule.value(params[at]) for at, rule in model.penalties))
    }
    if has_classes:
        scores["accuracy"] = right / (scored_steps or 1)
    if metrics:
        everywhere = None if counts[0] is None else np.concatenate(counts)
        scores |= measure(metrics, model, data, data.rows(slice(None)), np.concatenate(outputs), everywhere)
    return scores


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
