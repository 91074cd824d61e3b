"""The solvers "sgd" and "adam". They train a network in place, and record its progress on the estimator."""

from __future__ import annotations

import math
import warnings
from typing import Any

from ournet.fitting.training import DivergenceError
from ournet.network import Network
from ournet.sklearn.monitor import Monitor, Validate
from ournet.sklearn.samples import Samples

# `max_iter` is only a bound, so `engine="auto"` is told these rough lengths of a fit instead.
EPOCHS_TO_BEST_LOSS, EPOCHS_TO_BEST_SCORE = 200, 20
NOT_FINITE = (
    "Solver produced non-finite parameter weights. The input data may contain large values and need to be "
    "preprocessed."
)

Complaint = str | None  # why the fit has not converged


def solve(
    estimator: Any, net: Network, samples: Samples, batch_size: int, epochs: int, validate: Validate | None
) -> Complaint:
    """SGD or Adam, until progress stalls or for `epochs`."""
    monitor, complaint = Monitor(estimator, net, len(samples.targets), validate), None
    is_one_step = epochs == 1 and batch_size == len(samples.targets)
    # One step that fails changes nothing, and reading the weights would copy them out of the engine.
    start = None if is_one_step else (net.variables, net.position)
    try:
        if is_one_step:
            _run_step(estimator, net, samples, monitor)
        else:
            _run_epochs(estimator, net, samples, batch_size, epochs, monitor)
        if not monitor.converged:
            complaint = (
                f"Stochastic Optimizer: Maximum iterations ({epochs}) reached and the optimization "
                "hasn't converged yet."
            )
    except DivergenceError:
        advice = f"Training diverged in epoch {estimator.n_iter_ + 1}: try a lower learning_rate_init."
        if validate is None:
            if start is not None:
                net.variables, net.position = start
            raise ValueError(f"{NOT_FINITE} {advice}") from None
        monitor.end_epoch(net, math.nan)
        complaint = f"{advice} The estimator keeps the best weights from before."
    except KeyboardInterrupt:
        warnings.warn("Training interrupted by user.", stacklevel=4)
    if monitor.best_weights is not None:
        net.set_weights(monitor.best_weights)
    return complaint


def _run_step(estimator: Any, net: Network, samples: Samples, monitor: Monitor) -> None:
    X, _, targets, weights = samples
    loss = net.train_on_batch(X, targets, weights, engine=estimator.engine, threads=estimator.threads)
    net.position = net.position._replace(epoch=net.position.epoch + 1, row=0)
    monitor.end_epoch(net, loss)


def _run_epochs(
    estimator: Any, net: Network, samples: Samples, batch_size: int, epochs: int, monitor: Monitor
) -> None:
    X, _, targets, weights = samples
    options = {"sample_weight": weights, "engine": estimator.engine, "threads": estimator.threads}
    shuffle = estimator.shuffle and batch_size < len(targets)  # a batch is the same in any order
    usual = (EPOCHS_TO_BEST_SCORE if monitor.validate else EPOCHS_TO_BEST_LOSS) + estimator.n_iter_no_change
    while estimator.n_iter_ < epochs and not monitor.converged:
        # A fit that has run this long may well run as long again.
        stage = int(min(max(usual, estimator.n_iter_), epochs - estimator.n_iter_))
        net.fit(X, targets, batch_size, stage, shuffle=shuffle, callbacks=[monitor], verbose=False, **options)
