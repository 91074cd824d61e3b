"""Scores over data of any length, in parts of bounded size."""

from __future__ import annotations

import numpy as np

from ournet.data.reading import Data, read_inputs
from ournet.engines.choice import Engines
from ournet.engines.outputs import FOR_LOSS
from ournet.model.variables import Variables
from ournet.scoring import score
from ournet.support.trees import leaves


def evaluate(
    engines: Engines, variables: Variables, data: Data, engine: str, threads: int | None
) -> dict[str, float]:
    model, totals = engines.model, np.zeros(3)
    for part in engines.estimates.parts(data.x, data.size):
        batch = data.batch(part if data.subset is None else data.subset[part])
        output, *mask = engines.predict(variables, read_inputs(model, batch.x), engine, threads, FOR_LOSS)
        scored = score(model.trained_loss, output, batch, mask[0] > 0 if mask else None)
        count = float(scored.count)
        right = round(float(scored.accuracy or 0) * count * output.shape[-1]) / output.shape[-1]
        totals += count, float(scored.loss) * count, right
    params = leaves(variables.params)
    penalty = sum(rule.value(params[at]) for at, rule in model.penalties)
    scores = {"loss": float(totals[1] / totals[0]) + float(penalty)}
    return scores if scored.accuracy is None else {**scores, "accuracy": float(totals[2] / totals[0])}
