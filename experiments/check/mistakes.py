"""Name a mistake only if making it on purpose gives the user's numbers, and no rival does as well."""

import re
import traceback
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from experiments.check.cases import Case, Step, describe_weight
from experiments.check.conventions import TERMS, Convention, updates
from experiments.check.differences import close, flat
from experiments.check.findings import Cause
from experiments.check.reference import BACKWARD_SLIPS, FORWARD_SLIPS, forward
from ournet import Adam

AXIS = Cause("softmax over the wrong axis", "each row must sum to 1: sum with axis=1, keepdims=True")
BROADCAST = Cause("targets broadcast to n x n", "shapes (n, 1) and (n,) were combined; keep both (n, 1)")
UNSUMMED = Cause("a bias gradient not summed over the rows", "it is delta.sum(axis=0)")


def in_outputs(case: Case, weights: list, x: np.ndarray, yours: list, tolerance: float) -> list[Cause]:
    if case.activations[-1] == "softmax" and len(x) > 1 and yours[-1].shape == (len(x), case.sizes[-1]):
        totals = (yours[-1].sum(axis=0), yours[-1].sum(), yours[-1])
        if any(close(total, np.ones_like(total), tolerance) for total in totals):
            return [AXIS]
    matches = []
    for slip, layers in product(FORWARD_SLIPS, _places(case)):
        outputs = forward(case, weights, x, slip, layers)[1][-len(yours) :]
        if all(close(*pair, tolerance) for pair in zip(yours, outputs, strict=True)):
            matches.append([slip.value])
    return _unrivalled(matches)


def in_gradients(convention: Convention, steps: Sequence[Step], tolerance: float) -> list[Cause]:
    """Look for a way to backpropagate of which each gradient is a multiple, in all of `steps`."""
    case, matches = convention.case, []
    if not case.biased and any(bias.any() for bias in steps[0].gradients[1::2]):
        return [Cause("a bias never added", "the biases are updated, but do not reach the outputs")]
    extra = flat(steps[0].gradients[::2]) - flat(convention.gradients(steps[0])[::2])
    if 0 < abs(decay := _factor(extra, flat(steps[0].before[::2]), 1e-3, steps[0].rounding)) < 1:
        advice = f"each kernel's gradient has {decay:+.3g} times the kernel that the loss does not explain"
        return [Cause("a penalty that differs between loss and gradient", advice)]
    for slip, layers in [(None, range(0)), *product(BACKWARD_SLIPS, _places(case))]:
        named = _name_factors(convention, steps, _factors(convention, steps, tolerance, slip, layers))
        if named is None:
            continue
        if slip:
            kinds = {case.activations[layer] for layer in layers} - {"linear", "relu"}
            name, advice = slip.value
            named.insert(0, Cause(name.format(kinds.pop() if len(kinds) == 1 else "an activation"), advice))
        matches.append(named)
    return _unrivalled(matches)


def in_loss(case: Case, steps: Sequence[Step], tolerance: float) -> list[Cause]:
    """For a returned loss of no known form."""
    outputs = [forward(case, step.before, step.x)[1][-1] for step in steps]
    if case.sizes[-1] == 1 and len(steps[0].x) > 1:
        every_pair = np.array([np.mean((a - step.y.T) ** 2) for a, step in zip(outputs, steps, strict=True)])
        ratios, rows = [step.loss for step in steps] / every_pair, np.array([len(step.x) for step in steps])
        if ratios[0] > 0 and any(_constant(ratios / rows**power) for power in range(3)):
            return [BROADCAST]
    for loss, summed in product(case.losses, (False, True)):
        factors = _factors(Convention(case, loss, summed), steps, tolerance)[:, :: 1 if case.biased else 2]
        if factors[0, 0] > 0 and _constant(factors):
            advice = f"the updates descend the {TERMS[loss]}; return that loss, as it was before the update"
            return [Cause("another loss returned", advice)]
    return []


def in_updates(option: str, gradients: np.ndarray, taken: np.ndarray, steps: Sequence[Step]) -> list[Cause]:
    """For updates, one row for each step, of which the last is not what the gradients call for."""
    plain, rows = -steps[-1].rate * gradients, [len(step.x) for step in steps]
    if option and close(taken, plain, 1e-3):
        return [Cause(f"{option} without effect", "the updates are plain SGD's; keep the averages")]
    if option == "adam":
        mean, square = updates(Adam(), gradients)[1]
        uncorrected = -steps[-1].rate * mean / (np.sqrt(square) + 1e-8)
        large = square > 1e-9  # where epsilon plays no part
        if large.any() and close(taken[large], uncorrected[large], 1e-2):
            return [Cause("no bias correction", "divide each average by 1 - beta**t, with t from 1")]
    if option or len(steps) < 2:
        return []
    if rows[-1] != rows[0] and close(taken[-1], plain[-1] * rows[-1] / rows[0], 1e-3):
        return [Cause("the first batch's size kept", "divide by the rows of the current batch")]
    extra = taken[-1] - plain[-1]
    off = np.abs(extra) > 1e-3 * np.abs(taken[-1]).max()
    if off.sum() > 2 and (share := _factor(extra[off], taken[-2, off], 1e-3, 0)) > 0:
        advice = f"each update adds {share:.3g} times the one before; reset them, and use no momentum"
        return [Cause("gradients carried over", advice)]
    return []


def in_exception(error: BaseException, case: Case) -> list[Cause]:
    """No width equals the first batch's size, so an array of that size squared comes from broadcasting."""
    rows, frames = case.rows[0], traceback.walk_tb(error.__traceback__)
    shapes = [getattr(value, "shape", ()) for frame, _ in frames for value in frame.f_locals.values()]
    square = (rows, rows) in shapes or re.search(rf"\({rows}, ?{rows}\)", str(error))
    return [BROADCAST] if square and case.sizes[-1] == 1 else []


def _places(case: Case) -> set[range]:
    """Where a mistake may be made: in every layer, in the hidden ones, or in one."""
    depth = len(case.activations)
    return {range(depth), range(depth - 1), *(range(layer, layer + 1) for layer in range(depth))}


def _unrivalled(explanations: list[list[Cause]]) -> list[Cause]:
    """The shortest explanation, unless another as short names other causes."""
    fewest = min(map(len, explanations), default=0)
    shortest = {tuple(dict(causes)): causes for causes in explanations if len(causes) == fewest}
    return shortest.popitem()[1] if len(shortest) == 1 else []


def _factor(yours: np.ndarray, expected: np.ndarray, tolerance: float, rounding: float) -> float:
    """The number c with yours = c × expected, or NaN if there is none."""
    for factor in (1.0, 0.0, np.vdot(yours, expected) / np.vdot(expected, expected)):
        if close(yours, factor * expected, tolerance, rounding):
            return factor
    return np.nan


def _factors(form: Convention, steps: Sequence[Step], tolerance: float, *slip: Any) -> np.ndarray:
    """One row for each step, and one column for each weight."""
    factors = []
    for step in steps:
        pairs = zip(step.gradients, form.gradients(step, *slip), strict=True)
        factors.append([_factor(yours, expected, tolerance, step.rounding) for yours, expected in pairs])
    return np.array(factors)


def _constant(values: np.ndarray) -> bool:
    return close(values, np.full_like(values, values.flat[0]), 1e-3)


def _name_factors(convention: Convention, steps: Sequence[Step], factors: np.ndarray) -> list[Cause] | None:
    """One cause for each distinct factor. None unless each is a constant times a power of the rows."""
    rows, causes = np.array([len(step.x) for step in steps], float), []
    left = [index for index in range(factors.shape[1]) if (factors[:, index] != 1).any()]
    while left:
        factor = factors[:, left[0]]
        power = next((power for power in (0, 1, -1) if _constant(factor / rows**power)), None)
        if power is None:
            return None
        group = [index for index in left if close(factors[:, index], factor, 1e-3)]
        left = [index for index in left if index not in group]
        everything = range(factors.shape[1])
        kinds = {"weight": everything, "kernel": everything[::2], "bias": everything[1::2]}
        kind = next((kind for kind, members in kinds.items() if list(members) == group), None)
        kind = "weight" if kind == "kernel" and not convention.case.biased else kind
        where = f"every {kind}" if kind else " and ".join(map(describe_weight, group)).replace(", ", "'s ")
        if factor[0] == 0:
            kind = " and a ".join(name for name in ("kernel", "bias") if set(group) & set(kinds[name]))
            causes.append(Cause(f"a {kind} never updated", f"the update of {where} is zero"))
        else:
            name, advice = _name_factor(convention, factor[0] / rows[0] ** power, power)
            fact = f"in step 1 the update of {where} is {factor[0]:.4g} times what your loss calls for"
            causes.append(Cause(name, f"{fact}; {advice}"))
    return causes


def _name_factor(convention: Convention, constant: float, power: int) -> Cause:
    """For the factor `constant` × rows ** `power`."""
    outputs, alike = convention.case.sizes[-1], "divide the loss and the gradient by the same counts"
    halving = "error**2 has the derivative 2 * error, and 0.5 * error**2 has error"
    fewer = "mean for sum" if convention.summed else "a mean taken twice"
    of_rows = {0: {}, 1: {"sum for mean": alike}, -1: {fewer: alike}}[power]
    signs = {1: {}, -1: {"a wrong sign": "a step goes against the gradient"}}
    halves = {1: {}, 0.5: {"a missing factor 2": halving}, 2: {"an extra factor 2": halving}}
    of_outputs = {outputs: {"sum for mean": alike}, 1 / outputs: {"mean for sum": alike}, 1: {}}
    for sign, half, share in product(signs, halves if convention.loss == "mse" else [1], of_outputs):
        made = signs[sign] | halves[half] | of_rows | of_outputs[share]
        if made and close(constant, sign * half * share, 1e-3):
            return Cause(" and ".join(made), "; ".join(dict.fromkeys(made.values())))
    divisor = 1 / constant
    if power == 1 and not convention.summed and divisor > 1 and close(divisor, round(divisor), 1e-4):
        return Cause("a fixed batch size", f"it divides by {divisor:.0f} whatever the number of rows")
    return Cause("a wrong factor", "look at the rate, and at constants in the loss and the derivatives")
