"""What scikit-learn does after each epoch: record, judge the progress, and stop or slow down."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from ournet.fitting.callbacks import Callback
from ournet.fitting.history import History
from ournet.network import Network

if TYPE_CHECKING:
    from ournet.sklearn.perceptron import Perceptron

LOWEST_ADAPTIVE_RATE = 1e-6


class Monitor(Callback):
    """Keeps an estimator's curves and counts. `validate` scores a network on the rows held out."""

    def __init__(self, estimator: Perceptron, rows: int, validate: Callable[[Network], float] | None) -> None:
        self.estimator, self.rows, self.validate = estimator, rows, validate
        self.converged = False

    def on_epoch_end(self, net: Network, history: History) -> None:
        estimator = self.estimator
        estimator.n_iter_ += 1
        estimator.t_ += self.rows
        estimator.loss_ = history.epochs[-1]["loss"]
        estimator.loss_curve_.append(estimator.loss_)
        self._say(f"Iteration {estimator.n_iter_}, loss = {estimator.loss_:.8f}")
        gain = self._loss_gain() if self.validate is None else self._score_gain(net, self.validate(net))
        estimator._stalled_epochs = estimator._stalled_epochs + 1 if gain < estimator.tol else 0
        if estimator._stalled_epochs > estimator.n_iter_no_change:
            self._stop_or_slow_down(net)

    def _loss_gain(self) -> float:
        estimator = self.estimator
        gain = estimator.best_loss_ - estimator.loss_
        estimator.best_loss_ = min(estimator.best_loss_, estimator.loss_)
        return gain

    def _score_gain(self, net: Network, score: float) -> float:
        estimator = self.estimator
        estimator.validation_scores_.append(score)
        self._say(f"Validation score: {score:f}")
        gain = score - estimator.best_validation_score_
        if gain > 0:
            estimator.best_validation_score_ = score
            estimator._best_weights = net.get_weights()
        return gain

    def _stop_or_slow_down(self, net: Network) -> None:
        estimator = self.estimator
        reason = (
            f"{'Training loss' if self.validate is None else 'Validation score'} did not improve more than "
            f"tol={estimator.tol:f} for {estimator.n_iter_no_change} consecutive epochs."
        )
        if estimator._rate_policy() == "adaptive" and estimator._rate > LOWEST_ADAPTIVE_RATE:
            estimator._rate /= 5
            estimator._stalled_epochs = 0
            net.optimizer = replace(net.optimizer, learning_rate=estimator._rate)
            self._say(f"{reason} Setting learning rate to {estimator._rate:f}")
        else:
            self.converged = net.stop_training = True
            self._say(f"{reason} Stopping.")

    def _say(self, line: str) -> None:
        if self.estimator.verbose:
            print(line)
