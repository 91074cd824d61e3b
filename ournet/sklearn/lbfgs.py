"""The solver "lbfgs": SciPy's L-BFGS-B with scikit-learn's settings, on an engine's loss and gradient."""

from __future__ import annotations

import math
from contextlib import ExitStack
from itertools import accumulate
from typing import Any

import numpy as np
from scipy.optimize import minimize

from ournet.data.reading import read_data
from ournet.engines.gradient import gradient
from ournet.engines.threads import blas_threads
from ournet.layers import Dropout, Layer
from ournet.network import Network
from ournet.sklearn.descent import NOT_FINITE, Complaint
from ournet.sklearn.samples import Samples
from ournet.support.arrays import Array
from ournet.support.trees import leaves, with_leaves

FEWEST_CALLS = 16  # about what an easy problem takes


class Evaluations(ExitStack):
    """The function that SciPy calls, and what it holds open between calls."""

    def __init__(self, estimator: Any, net: Network, samples: Samples) -> None:
        super().__init__()
        self.estimator, self.net = estimator, net
        self.data = read_data(net.model, samples.X, samples.targets, samples.weights)
        self.engine, self.scipys_turn = self.enter_context(ExitStack()), self.enter_context(ExitStack())
        self.calls, self.next_choice = 0, 0.0
        self.overflowed_at = -math.inf  # the iteration

    def __call__(self, flat: Array) -> tuple[float, Array]:
        self.scipys_turn.close()
        if self.calls == self.next_choice:
            self._choose_engine()
        self.calls += 1
        loss, slopes = self.gradient(flat)
        if not math.isfinite(loss):
            self.overflowed_at = self.estimator.n_iter_
        # SciPy's BLAS threads gain little on vectors, and would spin on the cores that the gradient needs.
        self.scipys_turn.enter_context(blas_threads(1))
        return loss, slopes

    def _choose_engine(self) -> None:
        """The length is not known, so `auto` chooses again whenever the calls so far have grown fourfold."""
        estimator, calls = self.estimator, max(self.calls, FEWEST_CALLS)
        self.next_choice = 4 * calls if estimator.engine == "auto" else math.inf
        left = min(estimator.max_iter - estimator.n_iter_, estimator.max_fun - self.calls)
        job = self.net.variables, self.data, estimator.engine, estimator.threads, max(min(calls, left), 1)
        self.engine.close()
        self.gradient = self.engine.enter_context(gradient(self.net.model, *job))


def solve(estimator: Any, net: Network, samples: Samples) -> Complaint:
    """Trains `net` in place, and records the progress on the estimator."""
    _require_fixed_loss(net)

    def record(intermediate_result: Any) -> None:
        estimator.loss_curve_.append(float(intermediate_result.fun))
        estimator.n_iter_ += 1
        if estimator.verbose:
            print(f"Iteration {estimator.n_iter_}, loss = {intermediate_result.fun:.8f}")

    params = leaves(net.variables.params)
    start = np.concatenate([array.ravel() for array in params], dtype=float)
    limits = {"maxfun": estimator.max_fun, "maxiter": estimator.max_iter, "gtol": estimator.tol}
    with Evaluations(estimator, net, samples) as evaluate, np.errstate(over="ignore"):
        result = minimize(evaluate, start, method="L-BFGS-B", jac=True, options=limits, callback=record)
        found = result.x.astype(net.dtype)
    if not np.isfinite(found).all():
        raise ValueError(NOT_FINITE)
    parts = np.split(found, list(accumulate(array.size for array in params[:-1])))
    arrays = (part.reshape(like.shape).copy() for part, like in zip(parts, params, strict=True))
    net.variables = net.variables._replace(params=with_leaves(net.variables.params, arrays))
    estimator.loss_ = estimator.best_loss_ = float(result.fun)

    failure = f"lbfgs failed to converge after {estimator.n_iter_} iteration(s)"
    if evaluate.overflowed_at >= estimator.n_iter_ - 1:  # SciPy then stays put, and calls that convergence
        return f"{failure}: the loss overflowed. Scale the data."
    if result.status:
        return (
            f"{failure} (status={result.status}):\n{result.message}\n\nIncrease max_iter, or scale the data."
        )
    return None


def _require_fixed_loss(net: Network) -> None:
    for layer in (place.layer for place in net.model.single_layers):
        inner = getattr(layer, "layer", layer)  # of a Bidirectional
        if inner.rate if isinstance(inner, Dropout) else getattr(inner, "dropout", 0):
            raise ValueError('solver="lbfgs" needs a loss that is not random, so it cannot use dropout')
        if layer.trainable and type(layer).next_state is not Layer.next_state:
            raise ValueError(f'solver="lbfgs" cannot update the statistics of {type(layer).__name__}')
