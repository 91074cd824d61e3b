"""Drive a user's network on one model, and find out its habits."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from experiments.check import mistakes
from experiments.check.cases import OPTIONS, Case, Step, Weights, describe_weight
from experiments.check.conventions import LOSS_TOLERANCE, Convention
from experiments.check.differences import close, contrast, flat
from experiments.check.findings import Cause, Wrong
from experiments.check.reference import TRANSPOSED
from experiments.contenders.user_file import UserNetwork

RATE = 0.047  # no round multiple of a rate that a user may have written into their code
STARTING = "before step 1"


class Trial:
    """Only one adapter is in use at a time, since a script may keep its weights in global variables."""

    def __init__(self, adapter: Callable[..., Any], case: Case, tolerance: float) -> None:
        self.adapter, self.case, self.tolerance = adapter, case, tolerance
        self.rate, self.float32 = RATE * min(1, 10 / max(case.sizes)), False  # wide layers diverge sooner
        self.doing = STARTING  # for the report of an exception

    def start(self, weights: Weights, rate: float = 0, plain: bool = True) -> UserNetwork:
        """If `plain`, it trains by plain SGD whatever the case's optimizer."""
        case, weights = self.case, [array.astype(float) for array in weights]
        options = {} if not case.option or (plain and case.optimizer) else {case.option: OPTIONS[case.option]}
        return UserNetwork(self.adapter, weights, case.activations, case.loss, rate or self.rate, **options)

    def batch(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        rows = 1 if self.case.by_row else self.case.rows[number % len(self.case.rows)]
        self.doing = f"on a batch of size {rows}"
        return self.case.batch(number, rows)

    def step(self, network: UserNetwork, x: np.ndarray, y: np.ndarray) -> Step:
        before, loss = network.weights(), network.step(x.copy(), y.copy())
        step = Step(x, y, network.rate, before, loss, network.weights())
        for index, (old, new) in enumerate(zip(step.before, step.after, strict=True)):
            if old.shape != new.shape:
                causes = [mistakes.UNSUMMED] if index % 2 and new.size == old.size * len(x) else []
                raise Wrong(f"{describe_weight(index)}: its shape {old.shape} becomes {new.shape}", *causes)
        return step

    def fresh_step(self, weights: Weights, x: np.ndarray, y: np.ndarray, rate: float = 0) -> Step:
        """By plain SGD, in an adapter that has seen nothing else."""
        return self.step(self.start(weights, rate), x, y)

    def first_outputs(self, weights: Weights) -> list[np.ndarray]:
        return self.start(weights).outputs(self.batch(0)[0])

    def survey_weights(self) -> None:
        """It must start from the weights given, though it may have no biases."""
        weights, unbiased = self.case.weights(), replace(self.case, biased=False)
        for index, (yours, given) in enumerate(zip(self.start(weights).weights(), weights, strict=True)):
            self.float32 |= yours.dtype == np.float32
            if not close(yours, given, 1e-6) and not (index % 2 and close(yours, 0 * given, 0)):
                name = TRANSPOSED if close(yours.T, given, 1e-6) else "other initial weights"
                cause = Cause(name, "start from the weights given, and return kernels as (inputs, units)")
                raise Wrong(f"at first, {describe_weight(index)}: {contrast(yours, given, 'given')}", cause)
        if np.array_equal(self.first_outputs(weights)[-1], self.first_outputs(unbiased.weights())[-1]):
            self.case = unbiased

    def survey_steps(self) -> None:
        """Find a rate at which it stays stable, and whether it takes a batch one row at a time."""
        weights, (x, y) = self.case.weights(), self.batch(0)
        whole = self.fresh_step(weights, x, y)
        if 2 < (scale := whole.loss / Convention(self.case, self.case.loss).terms(whole)[0]) < np.inf:
            self.rate /= 4 * min(scale, 2 * y.size)  # a sum, which grows in the larger batches
            whole = self.fresh_step(weights, x, y)
        self.doing, rows = "on a batch of size 1", list(zip(x[:, None], y[:, None], strict=True))
        for shared in (False, True):
            network = self.start(weights, self.rate / len(x) if shared else self.rate)
            running = [self.step(network, *row) for row in rows]
            in_turn = flat(running[-1].after) - flat(weights)
            if in_turn.any() and close(flat(whole.after) - flat(weights), in_turn, 1e-7):
                self.case = replace(self.case, by_row=True, rate_shared=shared)
                separate = [self.fresh_step(weights, *row) for row in rows]
                totals = [sum(step.loss for step in steps) for steps in (running, separate)]
                if not any(close(whole.loss, t / n, LOSS_TOLERANCE) for t in totals for n in (1, len(x))):
                    raise Wrong(f"step 1, loss: {whole.loss:.8g} is not the sum or the mean of the rows' own")

    def softmax_overflows(self) -> bool:
        *weights, kernel, bias = self.case.weights()
        with suppress(ArithmeticError, ValueError):
            return not np.isfinite(self.first_outputs([*weights, kernel * 1e4, bias])[-1]).all()
        return True
