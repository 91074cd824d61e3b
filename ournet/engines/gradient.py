"""The loss and its gradient over all the data, on either engine, for a solver such as L-BFGS."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from ournet.data.batches import Chunk, Position
from ournet.data.reading import Data
from ournet.engines.choice import Engines
from ournet.model.architecture import Model
from ournet.model.variables import Variables
from ournet.optimizers import Optimizer
from ournet.support.arrays import Array, Arrays
from ournet.support.trees import leaves, with_leaves


@dataclass(frozen=True)
class TakesTheGradient(Optimizer):
    """A step with it leaves each parameter's gradient in the parameter's place."""

    def update(self, param: Array, gradient: Array, slots: Arrays, rate: float) -> tuple[Array, Arrays]:
        return gradient, ()


@contextmanager
def gradient(
    model: Model, variables: Variables, data: Data, engine: str, threads: int | None, calls: int
) -> Iterator[Callable[[Array], tuple[float, Array]]]:
    """A function of all the parameters, as one vector. `calls` is about how often it will be called."""
    params = leaves(variables.params)
    variables, cuts = variables._replace(slots=[()] * len(params)), np.cumsum([each.size for each in params])
    order = np.arange(data.size) if data.subset is None else data.subset
    chunk = Chunk(order, np.array([0, data.size]), data.subset is None, [], Position())

    def loss_and_gradient(flat: Array) -> tuple[float, Array]:
        parts = zip(np.split(flat.astype(model.dtype), cuts[:-1]), params, strict=True)
        given = with_leaves(variables.params, (part.reshape(like.shape) for part, like in parts))
        result = trainer.run(variables._replace(params=given), data, chunk, np.zeros((1, 3)))
        if result is None:
            return np.inf, np.zeros_like(flat)
        found = enumerate(leaves(result[0].params))
        slopes = np.concatenate([each.ravel() * (at in model.trained) for at, each in found], dtype=float)
        return float(result[1][0, 0]), slopes

    engines = Engines(model.changed(optimizer=TakesTheGradient()))
    with engines.trainer(variables, data, data.size, calls, engine, threads) as trainer:
        yield loss_and_gradient
