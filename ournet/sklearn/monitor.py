"""What scikit-learn does after each epoch: record, judge the progress, and stop or slow down."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ournet.fitting.callbacks import Callback
from ournet.fitting.history import History
from ournet.network import Network
from ournet.support.arrays import Array

LOWEST_ADAPTIVE_RATE = 1e-6
Validate = Callable[[Network], tuple[float, float]]  # the loss and the score on the rows held out


class Monitor(Callback):
    """Keeps an estimator's curves and counts."""

    def __init__(self, estimator: Any, net: Network, rows: int, validate: Validate | None) -> None:
        self.estimator, self.rows, self.validate = estimator, rows, validate
        self.converged = False
        self.best_weights: list[Array] | None = net.get_weights() if validate else None

    def on_epoch_end(self, net: Network, history: History) -> None:
        self.end_epoch(net, history.epochs[-1]["loss"])

    def end_epoch(self, net: Network, loss: float) -> None:
        """The loss is NaN for an epoch that diverged."""
        estimator = self.estimator
        estimator.n_iter_ += 1
        estimator.t_ += self.rows
        estimator.loss_ = loss
        estimator.loss_curve_.append(loss)
        if estimator.verbose:
            print(f"Iteration {estimator.n_iter_}, loss = {loss:.8f}")
        if self.validate is None:
            gain = self._loss_gain()
        else:
            gain = self._score_gain(net, *((loss, loss) if math.isnan(loss) else self.validate(net)))
        estimator._no_improvement_count = estimator._no_improvement_count + 1 if gain < estimator.tol else 0
        if estimator._no_improvement_count > estimator.n_iter_no_change:
            self._stop_or_slow_down(net)

    def _loss_gain(self) -> float:
        estimator = self.estimator
        gain = estimator.best_loss_ - estimator.loss_
        estimator.best_loss_ = min(estimator.best_loss_, estimator.loss_)
        return gain

    def _score_gain(self, net: Network, loss: float, score: float) -> float:
        estimator = self.estimator
        estimator.validation_loss_curve_.append(loss)
        estimator.validation_scores_.append(score)
        self._say(f"Validation score: {score:f}")
        gain = score - estimator.best_validation_score_
        if gain > 0:
            estimator.best_validation_score_ = score
            self.best_weights = net.get_weights()
        return gain

    def _stop_or_slow_down(self, net: Network) -> None:
        estimator = self.estimator
        reason = (
            f"{'Training loss' if self.validate is None else 'Validation score'} did not improve more than "
            f"tol={estimator.tol:f} for {estimator.n_iter_no_change} consecutive epochs."
        )
        rate = estimator.learning_rate_init / estimator._slowdown
        if estimator._rate_policy() == "adaptive" and rate > LOWEST_ADAPTIVE_RATE:
            estimator._slowdown *= 5
            estimator._no_improvement_count = 0
            net.optimizer = replace(net.optimizer, learning_rate=rate / 5)
            self._say(f"{reason} Setting learning rate to {rate / 5:f}")
        else:
            self.converged = net.stop_training = True
            self._say(f"{reason} Stopping.")

    def _say(self, line: str) -> None:
        if self.estimator.verbose:
            print(line)
