"""One step on one batch, for a loop that the user writes."""

from __future__ import annotations

from typing import Any

import numpy as np

from ournet.data.batches import Chunk
from ournet.data.classes import with_class_weights
from ournet.data.reading import read_data
from ournet.fitting.coefficients import CoefficientTable
from ournet.fitting.evaluation import counted_steps
from ournet.fitting.learner import Learner
from ournet.fitting.preparing import require_ready
from ournet.fitting.training import divergence


class Stepper:
    """Keeps what stays the same from call to call, for one model and seed."""

    def __init__(self, net: Learner) -> None:
        self.model, self.seed = net.model, net.seed
        self.coefficients = CoefficientTable(net.optimizer, net.seed)
        self.fewest_rows = 0  # in a batch that has passed the checks; 0 before the first

    @classmethod
    def of(cls, net: Learner) -> Stepper:
        stepper = net._stepper
        if stepper is None or stepper.model is not net.model or stepper.seed != net.seed:
            stepper = net._stepper = cls(net)
        return stepper

    def step(
        self,
        net: Learner,
        x: Any,
        y: Any,
        sample_weight: Any,
        class_weight: Any,
        engine: str,
        threads: int | None,
    ) -> float:
        engines, x = net.engines_for(x)
        model, variables, position = engines.model, net.variables, net.position
        data = read_data(model, x, y, sample_weight)
        rows = len(data.x)
        if not 0 < self.fewest_rows <= rows:
            require_ready(net, model, data, rows)
            self.fewest_rows = rows
        if class_weight is not None:
            counted = counted_steps(engines, variables, data) if isinstance(class_weight, str) else None
            data = with_class_weights(model, data, class_weight, counted)
        self.coefficients.require_unspent(position, model.dtype)
        chunk = Chunk(
            np.arange(rows), np.array([0, rows]), True, [], position._replace(step=position.step + 1)
        )
        with engines.trainer(variables, data, rows, 1, engine, threads) as trainer:
            result = trainer.run(variables, data, chunk, self.coefficients.rows(position, 1))
        if result is None:
            raise divergence(position)
        net.variables, net.position = result[0], chunk.end
        return float(result[1][0, 0])
