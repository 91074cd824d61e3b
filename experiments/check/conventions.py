"""The forms in which textbooks write a loss and an update rule, and how each maps to Keras's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, product
from typing import Any

import numpy as np

from experiments.check import reference
from experiments.check.cases import OPTIONS, Case, Step
from experiments.check.differences import close
from experiments.contenders.user_file import LOSSES
from ournet import L2, SGD, Adam, Optimizer

LOSS_TOLERANCE = 1e-4  # leaves room for an epsilon in a logarithm
TERMS = {
    "mse": "squared error",
    "cross_entropy": "cross-entropy",
    "binary_cross_entropy": "binary cross-entropy",
}


@dataclass(frozen=True)
class Convention:
    """A multiple of one of Keras's losses, plus a multiple of the sum of the squared weights."""

    case: Case
    loss: str
    summed: bool = False  # over the rows
    penalised: str = ""  # "kernels", or "kernels and biases"
    penalty_per_row: bool = False
    factor: float = 1.0
    penalty: float = 0.0

    def scale(self, step: Step) -> float:
        return self.factor * len(step.x) ** self.summed

    def penalties(self, step: Step) -> list[L2]:
        l2 = self.penalty / len(step.x) ** self.penalty_per_row
        return [L2(l2), L2(l2 * ("biases" in self.penalised))] * len(self.case.activations)

    def terms(self, step: Step) -> tuple[float, float]:
        output = reference.forward(self.case, step.before, step.x)[1][-1]
        penalty = sum(l2.value(array) for l2, array in zip(self.penalties(step), step.before, strict=True))
        return self.scale(step) * LOSSES[self.loss]().value(output, step.y).mean(), float(penalty)

    def gradients(
        self, step: Step, slip: reference.Slip | None = None, layers: Sequence[int] = ()
    ) -> list[np.ndarray]:
        found = reference.gradients(self.case, self.loss, step, slip, layers)
        parts = zip(found, self.penalties(step), step.before, strict=True)
        return [self.scale(step) * gradient + l2.gradient(array) for gradient, l2, array in parts]

    def textbook_factors(self) -> dict[float, tuple[bool, bool]]:
        """For each: whether it halves, and whether it swaps sum and mean over the outputs."""
        other = self.case.sizes[-1] ** (-1 if self.loss == "cross_entropy" else 1)
        return {other / 2: (True, True), other: (False, True), 0.5: (True, False), 1: (False, False)}

    def __str__(self) -> str:
        halved, swapped = self.textbook_factors().get(self.factor, (None, False))
        multiple = {None: f"{self.factor:.4g} times ", True: "half ", False: ""}[halved]
        summed = {} if self.case.by_row else {"rows": self.summed}
        if self.case.sizes[-1] > 1:
            summed["outputs"] = swapped != (self.loss == "cross_entropy")
        words = [f"{multiple}the {TERMS[self.loss]}"]
        for is_sum, axes in groupby(summed, summed.get):
            words.append(f"{'summed' if is_sum else 'averaged'} over {' and '.join(axes)}")
        if self.penalty:
            divisor = " / rows" if self.penalty_per_row else ""
            words.append(f"plus {self.penalty:.4g}{divisor} times the squared {self.penalised}")
        habits = {"with an update after each row": self.case.by_row, "with no biases": not self.case.biased}
        return ", ".join(words + _true(habits))

    def in_keras(self) -> str:
        """How to make Keras take the same steps."""
        case, rows = self.case, self.case.rows[0]
        halved, swapped = self.textbook_factors().get(self.factor, (None, False))
        formula = {
            "* rows": self.summed,
            "/ rows": case.rate_shared,
            "/ outputs" if self.loss == "cross_entropy" else "* outputs": swapped,
            "/ 2": halved,
            f"* {self.factor:.4g}": halved is None,
        }
        scale = self.factor * rows ** (self.summed - case.rate_shared)
        example = f"{scale:.4g} times yours for rows = {rows}, outputs = {case.sizes[-1]}"
        divisor = ("", " / rows", " / rows**2")[self.summed + self.penalty_per_row]
        settings = {
            f'loss="{self.loss}"': self.loss != case.loss,
            "batch_size=1": case.by_row,
            "use_bias=False": not case.biased,
            f"L2({self.penalty / self.factor:.4g}{divisor}) on the {self.penalised}": self.penalty,
            f"learning_rate = your rate {' '.join(_true(formula))} ({example})": _true(formula),
        }
        return f"takes the same steps with {', '.join(_true(settings)) or 'the same settings'}"


def _true(phrases: dict[str, Any]) -> list[str]:
    return [phrase for phrase, applies in phrases.items() if applies]


def recognise(case: Case, steps: Sequence[Step]) -> Convention | None:
    """The simplest convention that gives the losses of `steps`, which differ in weights and batches."""
    returned = np.array([step.loss for step in steps])
    if not (np.isfinite(returned) & (returned > 0)).all():
        return None
    losses = dict.fromkeys([case.loss, "mse", "binary_cross_entropy"] if case.classifies else [case.loss])
    penalties = [("", False), *product(("kernels", "kernels and biases"), (False, True))]
    for (penalised, per_row), loss, summed in product(penalties, losses, (False, True)):
        form = Convention(case, loss, summed, penalised, per_row, penalty=1.0 if penalised else 0.0)
        shares = np.array([form.terms(step) for step in steps]) / returned[:, None]
        fitted = np.linalg.lstsq(shares, np.ones(len(steps)))[0]
        if fitted[0] > 0 and fitted[1] >= 0 and close(shares @ fitted, np.ones(len(steps)), LOSS_TOLERANCE):
            exact = (factor for factor in form.textbook_factors() if close(fitted[0], factor, LOSS_TOLERANCE))
            return replace(form, factor=next(exact, fitted[0]), penalty=float(f"{fitted[1]:.5g}"))
    return None


def update_rules(option: str, rate: float, gradients: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Each right way to turn `gradients`, one row for each step, into updates. Keras's comes first."""
    if option == "momentum":
        momentum = OPTIONS[option]
        yield "momentum as in Keras", updates(SGD(rate, momentum), gradients)[0]
        yield "momentum as Keras's with nesterov=True", updates(SGD(rate, momentum, True), gradients)[0]
        averaged = updates(SGD(rate * (1 - momentum), momentum), gradients)[0]
        yield "momentum as a moving average, which is Keras's at your rate * (1 - momentum)", averaged
    elif option == "adam":
        adam, number = Adam(rate), np.arange(1, len(gradients) + 1)[:, None]
        mean, square = updates(adam, gradients)[1]
        mean, correction = -rate * mean / (1 - adam.beta_1**number), 1 - adam.beta_2**number
        for epsilon in (1e-7, 1e-8, 1e-4, 1e-5, 1e-6, 1e-9, 1e-10, 1e-12, 1e-15):
            name, keras = f"Adam with epsilon {epsilon:g}", updates(Adam(rate, epsilon=epsilon), gradients)[0]
            yield f"{name}, as in Keras", keras
            yield f"{name} added after the bias correction", mean / (np.sqrt(square / correction) + epsilon)
            yield f"{name} under the root", mean / np.sqrt(square / correction + epsilon)
    else:
        yield "", -rate * gradients


def updates(optimizer: Optimizer, gradients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The update of each step, and each of the optimizer's slots after each step."""
    numbers, zeros = np.arange(len(gradients)), np.zeros(gradients.shape[1])
    taken = [(zeros, optimizer.init(zeros))]
    rates = optimizer.rates(numbers) * optimizer.corrections(numbers)
    for gradient, rate in zip(gradients, rates, strict=True):
        taken.append(optimizer.update(zeros, gradient, taken[-1][1], rate))
    changes, slots = zip(*taken[1:], strict=True)
    return np.array(changes), np.array(slots).swapaxes(0, 1)
