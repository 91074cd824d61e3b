"""Forward passes over data of any length, in parts of bounded size, on either engine."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ournet.arrays import Array
from ournet.checks import one_of
from ournet.data import Data, Rows
from ournet.engines import COMPILE_COST, ENGINES, Untraceable, forward_seconds
from ournet.layers import Layer
from ournet.model import Model, Variables
from ournet.step import as_target, forward, score
from ournet.threads import blas_threads

if TYPE_CHECKING:
    from ournet.native.predictor import NativePredictor
    from ournet.network import Network

PART_VALUES = 2**21  # of all the layers' outputs together


class Predictor:
    """Keeps a network's compiled forward passes.

    `auto` compiles once the estimated cost of the calls so far exceeds that of compiling. Results before and
    after differ only by rounding.
    """

    def __init__(self) -> None:
        self.spent = 0.0
        self.compiled: dict[int, NativePredictor] = {}  # by the number of layers that run
        self.one_row: Callable[[Variables, Any], Array | None] | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Predictor, ()  # machine code is not copied or pickled

    def predict(self, net: Network, x: Any, engine: str, threads: int | None) -> Array:
        model = net.model
        rows = Rows("x", x, model.shapes[0], model.dtype)
        native = self._native(net, model.layers, len(rows), engine)
        if native is not None:
            self.one_row = native.one_row
            return native.predict(net.variables, rows, threads)
        rows.require_finite()
        output = np.empty((len(rows), *model.shapes[-1]), model.dtype)
        with blas_threads(threads):
            for part in parts(model, len(rows)):
                output[part] = forward(model.layers, net.variables, rows[part], False)[0][-1]
        return output

    def evaluate(self, net: Network, data: Data, engine: str, threads: int | None) -> dict[str, float]:
        model, variables = net.model, net.variables
        native = self._native(net, model.trained_layers, data.size, engine)
        totals = np.zeros(2)
        for part in parts(model, data.size):
            x, y, weights = data.batch(part if data.subset is None else data.subset[part])
            if native is None:
                output = forward(model.trained_layers, variables, x, False)[0][-1]
            else:
                output = native.predict(variables, Rows("x", x, model.shapes[0], model.dtype), threads)
            loss, accuracy = score(model, output, as_target(y, output), weights)
            totals += float(loss) * len(x), round(float(accuracy or 0) * output.size) / output.shape[1]
        penalty = sum(rule.value(variables.params[layer][place]) for layer, place, rule in model.penalties)
        scores = {"loss": float(totals[0] / data.size) + float(penalty)}
        return scores if accuracy is None else {**scores, "accuracy": float(totals[1] / data.size)}

    def _native(
        self, net: Network, layers: tuple[Layer, ...], rows: int, engine: str
    ) -> NativePredictor | None:
        if one_of("engine", engine, ENGINES) == "auto":
            self.spent += forward_seconds(net.model, rows) + 2e-5
        if engine == "numpy" or (engine == "auto" and self.spent < COMPILE_COST):
            return None
        if len(layers) not in self.compiled:
            from ournet.native.predictor import NativePredictor

            try:
                self.compiled[len(layers)] = NativePredictor(net.model, layers, net.variables)
            except Untraceable:
                if engine == "native":
                    raise
                self.spent = -math.inf
                return None
        return self.compiled[len(layers)]


def parts(model: Model, rows: int) -> list[slice]:
    size = max(PART_VALUES // sum(math.prod(shape) for shape in model.shapes), 1)
    if model.size > PART_VALUES:
        size = max(size, 512)  # a pass over large weights must serve many rows
    return [slice(start, start + size) for start in range(0, rows, size)]
