"""The solvers. Each trains a network in place, and records its progress on the estimator."""

from __future__ import annotations

import math
import warnings
from contextlib import ExitStack
from itertools import accumulate
from typing import Any

import numpy as np
from scipy.optimize import minimize

from ournet.data.reading import read_data
from ournet.engines.threads import blas_threads
from ournet.fitting.training import DivergenceError
from ournet.layers import Dropout, Layer
from ournet.network import Network
from ournet.sklearn.monitor import Monitor, Validate
from ournet.sklearn.samples import Samples
from ournet.support.arrays import Array
from ournet.support.trees import leaves, with_leaves

# `max_iter` is only a bound, so `engine="auto"` is told these rough lengths of a fit instead.
EPOCHS_TO_BEST_LOSS, EPOCHS_TO_BEST_SCORE, LBFGS_CALLS = 200, 20, 200
NOT_FINITE = (
    "Solver produced non-finite parameter weights. The input data may contain large values and need to be "
    "preprocessed."
)

Complaint = str | None  # why the fit has not converged


def descend(
    estimator: Any, net: Network, samples: Samples, batch_size: int, epochs: int, validate: Validate | None
) -> Complaint:
    """SGD or Adam, until progress stalls or for `epochs`."""
    monitor, start = Monitor(estimator, net, len(samples.targets), validate), (net.variables, net.position)
    complaint = None
    try:
        _run_epochs(estimator, net, samples, batch_size, epochs, monitor)
        if not monitor.converged:
            complaint = (
                f"Stochastic Optimizer: Maximum iterations ({epochs}) reached and the optimization "
                "hasn't converged yet."
            )
    except DivergenceError:
        advice = f"Training diverged in epoch {estimator.n_iter_ + 1}: try a lower learning_rate_init."
        if validate is None:
            net.variables, net.position = start
            raise ValueError(f"{NOT_FINITE} {advice}") from None
        monitor.end_epoch(net, math.nan)
        complaint = f"{advice} The estimator keeps the best weights from before."
    except KeyboardInterrupt:
        warnings.warn("Training interrupted by user.", stacklevel=5)
    if monitor.best_weights is not None:
        net.set_weights(monitor.best_weights)
    return complaint


def _run_epochs(
    estimator: Any, net: Network, samples: Samples, batch_size: int, epochs: int, monitor: Monitor
) -> None:
    X, _, targets, weights = samples
    options = {"sample_weight": weights, "engine": estimator.engine, "threads": estimator.threads}
    is_one_batch = batch_size == len(targets)
    if is_one_batch and epochs == 1:
        epoch = net.position.epoch
        loss = net.train_on_batch(X, targets, **options)
        net.position = net.position._replace(epoch=epoch + 1, row=0)
        return monitor.end_epoch(net, loss)
    usual = (EPOCHS_TO_BEST_SCORE if monitor.validate else EPOCHS_TO_BEST_LOSS) + estimator.n_iter_no_change
    while estimator.n_iter_ < epochs and not monitor.converged:
        # A fit that has run this long may well run as long again.
        stage = int(min(max(usual, estimator.n_iter_), epochs - estimator.n_iter_))
        shuffle = estimator.shuffle and not is_one_batch  # a batch is the same in any order
        net.fit(X, targets, batch_size, stage, shuffle=shuffle, callbacks=[monitor], verbose=False, **options)


def lbfgs(estimator: Any, net: Network, samples: Samples) -> Complaint:
    """SciPy's L-BFGS-B with scikit-learn's settings, on the loss over all rows."""
    _require_fixed_loss(net)
    data = read_data(net.model, samples.X, samples.targets, samples.weights)
    params = leaves(net.variables.params)
    calls = min(estimator.max_iter, estimator.max_fun, LBFGS_CALLS)
    highest = -math.inf

    def record(intermediate_result: Any) -> None:
        estimator.loss_curve_.append(float(intermediate_result.fun))
        estimator.n_iter_ += 1
        if estimator.verbose:
            print(f"Iteration {estimator.n_iter_}, loss = {intermediate_result.fun:.8f}")

    with (
        net.engines.gradient(net.variables, data, estimator.engine, estimator.threads, calls) as gradient,
        ExitStack() as scipys_turn,
    ):

        def evaluate(flat: Array) -> tuple[float, Array]:
            nonlocal highest
            scipys_turn.close()
            loss, slopes = gradient(flat)
            # Its BLAS threads gain little on vectors, and would spin on the cores that the gradient needs.
            scipys_turn.enter_context(blas_threads(1))
            if math.isfinite(loss):
                highest = max(highest, loss)
            elif (
                highest >= 0
            ):  # an infinite loss would end the line search, where a high one shortens the step
                loss = 2 * highest + 1
            return loss, slopes

        limits = {"maxfun": estimator.max_fun, "maxiter": estimator.max_iter, "gtol": estimator.tol}
        start = np.concatenate([array.ravel() for array in params], dtype=float)
        result = minimize(evaluate, start, method="L-BFGS-B", jac=True, options=limits, callback=record)

    with np.errstate(over="ignore"):
        found = result.x.astype(net.dtype)
    if not np.isfinite(found).all():
        raise ValueError(NOT_FINITE)
    parts = np.split(found, list(accumulate(array.size for array in params[:-1])))
    arrays = (part.reshape(like.shape).copy() for part, like in zip(parts, params, strict=True))
    net.variables = net.variables._replace(params=with_leaves(net.variables.params, arrays))
    estimator.loss_ = estimator.best_loss_ = float(result.fun)
    if not math.isfinite(result.fun):
        return "lbfgs failed to converge: the loss is not finite at the initial weights. Scale the data."
    if result.status == 0:
        return None
    return (
        f"lbfgs failed to converge after {estimator.n_iter_} iteration(s) (status={result.status}):\n"
        f"{result.message}\n\nIncrease max_iter or max_fun, or scale the data."
    )


def _require_fixed_loss(net: Network) -> None:
    for layer in (place.layer for place in net.model.single_layers):
        inner = getattr(layer, "layer", layer)  # of a Bidirectional
        if inner.rate if isinstance(inner, Dropout) else getattr(inner, "dropout", 0):
            raise ValueError('solver="lbfgs" needs a loss that is not random, so it cannot use dropout')
        if layer.trainable and type(layer).next_state is not Layer.next_state:
            raise ValueError(f'solver="lbfgs" cannot update the statistics of {type(layer).__name__}')
