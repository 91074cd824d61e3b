"""Recognise the usual mistakes. Each is named only if making it on purpose gives the user's numbers."""

import re
import traceback
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from experiments.check.cases import LEARNING_RATE, Case, Step
from experiments.check.imitation import Slip, forward, gradients

PARAMETERS = ("kernel", "bias")
FACTOR_TOLERANCE = 1e-4
FLOAT32_ROUNDING = 1e-5


class Cause(NamedTuple):
    name: str
    advice: str


TRANSPOSED = "a transposed kernel"
BROADCAST = Cause(
    "targets broadcast to n x n", "shapes (n, 1) and (n,) were combined; keep outputs and targets both (n, 1)"
)
SHAPES = Cause(
    "shapes that do not fit", "kernels are (inputs, units) and batches (rows, inputs); is one transposed?"
)
SLIPS = {
    Slip.EARLY_UPDATE: Cause(
        "weights updated before their delta was passed back",
        "compute delta @ kernel.T first, then change the kernel",
    ),
    Slip.FORWARD_TRANSPOSED: Cause(
        TRANSPOSED, "kernels are (inputs, units), so a layer is x @ kernel + bias"
    ),
    Slip.BACKWARD_TRANSPOSED: Cause(TRANSPOSED, "the delta goes back as delta @ kernel.T"),
    Slip.GRADIENT_TRANSPOSED: Cause(TRANSPOSED, "its gradient is x.T @ delta, not delta.T @ x"),
    Slip.NO_BIAS: Cause(
        "a bias never added", "a layer is x @ kernel + bias, with the biases that the adapter is given"
    ),
    Slip.NO_DERIVATIVE: Cause("a missing activation derivative", "multiply the delta by it at every layer"),
    Slip.BROADCAST_TARGETS: BROADCAST,
    Slip.BROADCAST_OUTPUTS: BROADCAST,
}


def agree(yours: np.ndarray, expected: np.ndarray, tolerance: float) -> bool:
    """Equal to within `tolerance`, which is relative for values above 1."""
    scale = max(1, np.abs(expected).max())
    return yours.shape == expected.shape and bool((np.abs(yours - expected) <= tolerance * scale).all())


def explain(case: Case, taken: list[Step], keras: Step, tolerance: float) -> tuple[Cause, ...]:
    """Why the last of the steps `taken` is not Keras's."""
    step = taken[-1]

    def gives_the_outputs(outputs: list[np.ndarray]) -> bool:
        return all(agree(a, b, tolerance) for a, b in zip(step.outputs[::-1], outputs[::-1], strict=False))

    if not gives_the_outputs(keras.outputs):
        slips = (Slip.FORWARD_TRANSPOSED, Slip.NO_BIAS)
        return tuple(SLIPS[slip] for slip in slips if gives_the_outputs(forward(case, step, slip)[1]))[:1]
    causes = [*_explain_loss(case, step, keras, tolerance), *_explain_updates(case, taken, tolerance)]
    if BROADCAST in causes:  # which throws the other factors off
        return (BROADCAST,)
    return tuple(dict.fromkeys(causes))


def explain_start(yours: np.ndarray, given: np.ndarray, tolerance: float) -> tuple[Cause, ...]:
    """Why a weight is not the one that the adapter was given."""
    if agree(yours.T, given, tolerance):
        return (Cause(TRANSPOSED, "the adapter takes and returns kernels as (inputs, units)"),)
    advice = "start from the kernels and biases that the adapter is given"
    return explain_small(yours, given) or (Cause("other initial weights", advice),)


def explain_small(yours: np.ndarray, expected: np.ndarray) -> tuple[Cause, ...]:
    advice = f"look for float32 or an epsilon in a logarithm, or pass --tolerance {FLOAT32_ROUNDING:g}"
    return (Cause("a very small difference", advice),) if agree(yours, expected, FLOAT32_ROUNDING) else ()


def explain_exception(error: BaseException, case: Case) -> tuple[Cause, ...]:
    """No width equals the batch size, so an array of batch × batch can only come from broadcasting."""
    square = (case.rows, case.rows)
    variables = [
        value for frame, _ in traceback.walk_tb(error.__traceback__) for value in frame.f_locals.values()
    ]
    if any(isinstance(value, np.ndarray) and value.shape == square for value in variables):
        return (BROADCAST,)
    if re.search(rf"\({case.rows}, ?{case.rows}\)", str(error)):
        return (BROADCAST,)
    if re.search("mismatch in its core dimension|not aligned|broadcast", str(error)):
        return (SHAPES,)
    return ()


def _explain_loss(case: Case, step: Step, keras: Step, tolerance: float) -> list[Cause]:
    if agree(np.array(step.loss), np.array(keras.loss), tolerance):
        return []
    if case.sizes[-1] == 1:
        every_pair = np.mean(np.square(keras.outputs[-1] - step.y.ravel()))
        if _name_factor(step.loss / every_pair, case, "the loss") is not None:
            return [BROADCAST]
    return _name_factor(step.loss / keras.loss, case, "the loss") or []


def _explain_updates(case: Case, taken: list[Step], tolerance: float) -> list[Cause]:
    """Find a way to backpropagate of which every update is a multiple, and then name the multiples."""
    step = taken[-1]
    if any(before.shape != after.shape for before, after in zip(step.before, step.after, strict=True)):
        if any(bias.size % case.rows == 0 for bias in step.after[1::2]):
            return [Cause("a bias gradient not summed over the rows", "it is delta.sum(axis=0)")]
        return [SHAPES]
    for slip in Slip:
        expected = [-LEARNING_RATE * gradient for gradient in gradients(case, step, slip)]
        factors = [_factor(*pair, tolerance) for pair in zip(step.updates, expected, strict=True)]
        if np.isfinite(factors).all():
            return ([SLIPS[slip]] if slip in SLIPS else []) + list(_name_factors(factors, case))
    if len(taken) > 1:
        extra = step.updates[-2] + LEARNING_RATE * gradients(case, step, Slip.NONE)[-2]
        if (share := _factor(extra, taken[-2].updates[-2], tolerance)) > 0:
            advice = (
                f"each update adds {share:.3g} times the one before; reset the gradients, and use no momentum"
            )
            return [Cause("gradients carried over", advice)]
    return []


def _factor(yours: np.ndarray, expected: np.ndarray, tolerance: float) -> float:
    """The number c with yours = c × expected, or NaN if there is none."""
    if agree(yours, expected, tolerance):
        return 1.0
    factor = float(np.vdot(yours, expected) / np.vdot(expected, expected)) if expected.any() else np.nan
    return factor if agree(yours, factor * expected, tolerance) else np.nan


def _name_factors(factors: list[float], case: Case) -> Iterator[Cause]:
    groups: dict[str, list[int]] = {}
    for index, factor in enumerate(factors):
        groups.setdefault(f"{factor + 0.0:.4g}", []).append(index)
    for text, indices in groups.items():
        where, factor = _describe(indices, len(factors)), factors[indices[0]]
        if factor == 0:
            for kind in sorted({PARAMETERS[index % 2] for index in indices}):
                yield Cause(f"a {kind} never updated", f"the update of {where} is zero")
        elif (named := _name_factor(factor, case, f"the update of {where}")) is not None:
            yield from named
        else:
            yield Cause(
                "a wrong factor", f"the update of {where} is {text} times Keras's; is the rate the given one?"
            )


def _describe(indices: list[int], total: int) -> str:
    for name, members in (
        ("weight", range(total)),
        ("kernel", range(0, total, 2)),
        ("bias", range(1, total, 2)),
    ):
        if indices == list(members):
            return f"every {name}"
    return " and ".join(f"layer {index // 2 + 1}'s {PARAMETERS[index % 2]}" for index in indices)


def _name_factor(factor: float, case: Case, what: str) -> list[Cause] | None:
    """The fewest mistakes whose factors multiply to `factor`, or None."""
    rows, outputs = case.rows, case.sizes[-1]
    choices: list[list[tuple[float, str, str]]] = [
        [(-1, "a wrong sign", "the error is output - target, and the step goes against the gradient")],
        [
            (
                0.5,
                "a missing factor 2",
                "Keras's squared error has no 1/2, so its derivative is 2 (output - target)",
            ),
            (2, "an extra factor 2", "only the derivative of the squared error has one"),
        ],
        [
            (rows, "sum for mean", f"divide by the number of rows in the batch ({rows} here)"),
            (1 / rows, "a mean taken twice", f"divide by the number of rows ({rows} here) only once"),
        ],
        [
            (outputs, "sum for mean", f"the squared error is averaged over the outputs ({outputs} here) too")
            if case.loss == "mse"
            else (1 / outputs, "mean for sum", f"cross-entropy is summed over the classes ({outputs} here)")
        ],
    ]
    combinations = (
        [made for made in picks if made] for picks in product(*([None, *options] for options in choices))
    )
    for made in sorted(combinations, key=len):
        if abs(factor / np.prod([multiple for multiple, _, _ in made]) - 1) < FACTOR_TOLERANCE:
            return [
                Cause(name, f"{what} is {factor:.4g} times Keras's; {advice}") for _, name, advice in made
            ]
    return None
