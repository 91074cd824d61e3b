"""Forward passes over data of any length, in parts of bounded size, on either engine."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from ournet.arrays import Array
from ournet.checks import one_of
from ournet.custom_parts import changeable_settings
from ournet.data import Data, Rows, read_inputs
from ournet.engines import COMPILE_COST, ENGINES, Untraceable, forward_seconds
from ournet.layers import Layer
from ournet.model import Model
from ournet.step import as_target, infer, score
from ournet.threads import blas_threads

if TYPE_CHECKING:
    from ournet.native.predictor import NativePredictor, OneRow
    from ournet.network import Network

PART_VALUES = 2**21  # of all the layers' outputs together


class Predictor:
    """Keeps a network's compiled forward passes.

    `auto` compiles once the estimated cost of the calls so far exceeds that of compiling. Results before and
    after differ only by rounding.
    """

    def __init__(self) -> None:
        self.spent, self.traceable = 0.0, True
        self.compiled: dict[int, NativePredictor] = {}  # by the number of layers that run
        self.settings: list[Any] = []  # of users' parts, as they were compiled
        self.one_row: dict[int | None, OneRow] = {}  # by `threads`

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Predictor, ()  # machine code is not copied or pickled

    def predict(self, net: Network, x: Any, engine: str, threads: int | None) -> Array:
        model = net.model
        rows = read_inputs(model, x)
        native = self._native(net, model.layers, rows, len(rows), engine)
        if native is not None:
            if len(rows) == 1:
                one_row = native.one_row(net.variables, threads)
                if not self.settings:  # which would have to be compared on each call
                    self.one_row[threads] = one_row
                if (output := one_row(net.variables, rows[:1])) is not None:
                    return output
            return native.predict(net.variables, rows, threads)
        rows.require_finite()
        output = np.empty((len(rows), *model.shapes[-1]), model.dtype)
        with blas_threads(threads):
            for part in parts(model, rows, len(rows)):
                output[part] = infer(model.layers, net.variables, rows.for_numpy(part))
        return output

    def evaluate(
        self, net: Network, data: Data, engine: str, threads: int | None, eager: bool = False
    ) -> dict[str, float]:
        """With `eager`, `auto` compiles at once if it can."""
        model, variables = net.model, net.variables
        native = self._native(net, model.trained_layers, data.x, data.size, engine, eager)
        totals = np.zeros(2)
        for part in parts(model, data.x, data.size):
            x, y, weights = data.batch(part if data.subset is None else data.subset[part])
            if native is None:
                output = infer(model.trained_layers, variables, x)
            else:
                output = native.predict(variables, read_inputs(model, x), threads)
            loss, accuracy = score(model, output, as_target(y, output), weights)
            totals += float(loss) * len(y), round(float(accuracy or 0) * output.size) / output.shape[1]
        penalty = sum(rule.value(variables.params[layer][place]) for layer, place, rule in model.penalties)
        scores = {"loss": float(totals[0] / data.size) + float(penalty)}
        return scores if accuracy is None else {**scores, "accuracy": float(totals[1] / data.size)}

    def _native(
        self, net: Network, layers: tuple[Layer, ...], x: Rows, rows: int, engine: str, eager: bool = False
    ) -> NativePredictor | None:
        if self.compiled and changeable_settings(net.model) != self.settings:
            self.spent, self.compiled = 0.0, {}
        if one_of("engine", engine, ENGINES) == "auto":
            if x.stays_sparse or not self.traceable:
                return None
            self.spent += forward_seconds(net.model, rows) + 2e-5
        if engine == "numpy" or (engine == "auto" and self.spent < COMPILE_COST and not eager):
            return None
        if len(layers) not in self.compiled:
            from ournet.native.predictor import NativePredictor

            try:
                self.compiled[len(layers)] = NativePredictor(net.model, layers, net.variables)
            except Untraceable:
                if engine == "native":
                    raise
                self.traceable = False
                return None
            self.settings = changeable_settings(net.model)
        return self.compiled[len(layers)]


def parts(model: Model, x: Rows, rows: int) -> list[slice]:
    row_values = sum(math.prod(shape) for shape in model.shapes[x.stays_sparse :])
    # A pass over large weights must serve many rows, but in memory of about the weights' own size.
    size = max(PART_VALUES // row_values, min(4 * model.size // row_values, 512), 1)
    return [slice(start, start + size) for start in range(0, rows, size)]
