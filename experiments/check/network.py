"""Judge a network on one model: are its outputs the model's, and its updates the gradient of its own loss?"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from experiments.check import mistakes, reference
from experiments.check.cases import Case, Step, Weights, describe_weight
from experiments.check.conventions import LOSS_TOLERANCE, Convention, recognise, update_rules
from experiments.check.differences import FLOAT32_TOLERANCE, close, contrast, flat, refute
from experiments.check.findings import RIGHT, SKIPPED, Finding, Wrong, describe_exception
from experiments.check.trial import STARTING, Trial
from experiments.contenders import Unsupported
from experiments.contenders.user_file import AdapterError

OVERFLOW = "remark: your softmax overflows on large inputs; subtract each row's maximum before exp"
HOW_TO_SKIP = "if your code is not meant for this model, raise NotImplementedError in Adapter.__init__"


def check_network(adapter: Callable[..., Any], case: Case, steps: int, tolerance: float) -> Finding:
    trial = Trial(adapter, case, tolerance)
    try:
        return _judge(trial, steps)
    except Unsupported as reason:
        return Finding(str(case), SKIPPED, str(reason))
    except Wrong as wrong:
        return wrong.finding(case)
    except AdapterError:
        raise
    except (Exception, SystemExit) as error:
        causes = mistakes.in_exception(error, case)
        if not causes and isinstance(error, ValueError) and re.search("shape|dimension", str(error)):
            # With square kernels the wrong array gives wrong numbers, which can be recognised.
            with suppress(Exception, SystemExit):
                try:
                    _judge(Trial(adapter, replace(case, sizes=(7,) * len(case.sizes)), tolerance), 1)
                except Wrong as wrong:
                    causes = list(wrong.causes)
        notes = [HOW_TO_SKIP] if trial.doing == STARTING and isinstance(error, LookupError) else []
        return Wrong(f"{trial.doing}: {describe_exception(error)}", *causes, notes=notes).finding(case)


def _judge(trial: Trial, count: int) -> Finding:
    trial.survey_weights()
    weights = trial.case.weights()
    _check_outputs(trial, "step 1", weights, trial.batch(0)[0], trial.first_outputs(weights))
    trial.survey_steps()
    case = trial.case
    probes = [trial.fresh_step(case.weights(seed), *trial.batch(seed)) for seed in range(6)]
    convention = recognise(case, probes)
    probes = [step for step in probes if case.by_row or len(step.x) > 10]  # few rows invite coincidences

    network, steps, outputs = trial.start(weights, plain=False), [], []
    for number in range(count):
        x, y = trial.batch(number)
        outputs.append(network.outputs(x.copy()))
        steps.append(trial.step(network, x, y))
    fresh = [trial.fresh_step(step.before, step.x, step.y) for step in steps]
    rule, held, departure = _follow(trial, steps, fresh)
    gap = 0.0
    for number, step in enumerate(steps[: held + 1]):
        when = f"step {number + 1} (batch size {len(step.x)})"
        _check_outputs(trial, when, step.before, step.x, outputs[number])
        gap = max(gap, _check_gradients(trial, when, fresh[number], convention, probes))
        if departure and number == held:
            raise departure
        if not close(step.loss, anew := fresh[number].loss, trial.tolerance):
            raise Wrong(f"{when}, loss: yours is {step.loss:.8g}, but {anew:.8g} in a new adapter")

    if case.optimizer:
        return Finding(str(case), RIGHT, rule)
    if case.option == "l2":
        without = Trial(trial.adapter, replace(case, option=""), trial.tolerance)
        if (plain := without.fresh_step(weights, *trial.batch(0)).loss) >= steps[0].loss:
            raise Wrong(f"step 1, loss: {steps[0].loss:.8g} with the penalty, and {plain:.8g} without")
    remarks = [OVERFLOW] if case.activations[-1] == "softmax" and trial.softmax_overflows() else []
    if convention is None:
        _check_unknown_loss(trial, probes)
        return Finding(str(case), RIGHT, "a loss of your own", ["Keras: no rate gives your steps", *remarks])
    if gap > 1e-9:
        remarks.append(f"remark: Keras's numbers differ by up to {gap:.0e}, as with float32 or an epsilon")
    return Finding(str(case), RIGHT, str(convention), [f"Keras: {convention.in_keras()}", *remarks])


def _check_outputs(trial: Trial, when: str, weights: Weights, x: np.ndarray, yours: Weights) -> None:
    expected = reference.forward(trial.case, weights, x)[1]
    for layer, output in enumerate(yours, start=len(expected) - len(yours)):
        if not close(output, expected[layer], trial.tolerance, trial.tolerance / 10):
            difference = f"{when}, layer {layer + 1}, output: {contrast(output, expected[layer], 'Keras')}"
            raise Wrong(difference, *mistakes.in_outputs(trial.case, weights, x, yours, trial.tolerance))


def _check_gradients(
    trial: Trial, when: str, step: Step, form: Convention | None, probes: list[Step]
) -> float:
    """Returns how far the loss and the updates are from Keras's, under the convention `form`."""
    if not np.isfinite(step.loss):
        raise Wrong(f"{when}, loss: yours is {step.loss}")
    yours, exact, gap = step.gradients, [], 0.0
    if form and close(step.loss, loss := sum(form.terms(step)), LOSS_TOLERANCE, 1e-6):
        exact = form.gradients(step)
        gap = max(abs(step.loss - loss), step.rate * np.abs(flat(yours) - flat(exact)).max())

    def own_loss(weights: Weights) -> float:
        return trial.fresh_step(weights, step.x, step.y).loss

    tolerance = FLOAT32_TOLERANCE if trial.float32 and not exact else trial.tolerance
    for index in sorted(range(len(yours)), key=lambda index: -(index // 2)):  # as they are computed
        # A loss of a known form has a known slope, which float32 or an epsilon does not blur.
        if exact and close(yours[index], exact[index], tolerance, step.rounding):
            continue
        if place := refute(own_loss, step.before, index, yours[index], tolerance, trial.float32):
            if form:
                causes = mistakes.in_gradients(form, probes, trial.tolerance)
            else:
                causes = mistakes.in_loss(trial.case, probes, trial.tolerance)
            raise Wrong(f"{when}, {describe_weight(index)} gradient: {place}", *causes)
    return float(gap)


def _follow(trial: Trial, steps: list[Step], fresh: list[Step]) -> tuple[str, int, Wrong | None]:
    """The rule by which `steps` follow the gradients of `fresh`, for how many steps, and how they depart."""
    optimizer = trial.case.optimizer
    if optimizer == "adam":  # it magnifies the rounding of small gradients, which a large rate keeps out
        fresh = [trial.fresh_step(step.before, step.x, step.y, rate=1024) for step in steps]
    gradients = np.array([flat(step.gradients) for step in fresh])
    taken = np.array([-trial.rate * flat(step.gradients) for step in steps])
    tolerance, rounding = 1e-3 if trial.float32 else trial.tolerance, steps[0].rounding * trial.rate

    def distance(rule: tuple[str, np.ndarray]) -> tuple[int, float]:
        right = [close(*pair, tolerance, rounding) for pair in zip(taken, rule[1], strict=True)]
        return -[*right, False].index(False), np.abs(taken - rule[1]).max()

    name, expected = rule = min(update_rules(optimizer, trial.rate, gradients), key=distance)
    if (held := -distance(rule)[0]) == len(steps):
        return name, held, None
    place, shown = np.argmax(np.abs(taken[held] - expected[held])), slice(held + 1)
    index = int(np.searchsorted(np.cumsum([array.size for array in steps[0].before]), place, "right"))
    values = f"yours is {taken[held, place]:.7g}, your own gradients call for {expected[held, place]:.7g}"
    causes = mistakes.in_updates(optimizer, gradients[shown], taken[shown], steps[shown])
    return "", held, Wrong(f"step {held + 1}, {describe_weight(index)} update: {values}", *causes)


def _check_unknown_loss(trial: Trial, probes: list[Step]) -> None:
    """It must be no known loss in disguise, and must prefer the right answer to a wrong one."""
    case, x, (*hidden, kernel, bias) = trial.case, probes[0].x[:1], probes[0].before
    if causes := mistakes.in_loss(case, probes, trial.tolerance):
        raise Wrong(f"step 1, loss: {probes[0].loss:.8g} is no multiple of Keras's", *causes)
    for weights in ([*hidden, kernel, bias], [*hidden, -kernel, -bias]):
        a = reference.forward(case, weights, x)[1][-1]
        if case.classifies:
            targets = [a == a.max(), a == a.min()] if a.size > 1 else [a > 0.5, a <= 0.5]
        else:
            targets = [a, a + 0.1, a - 0.1]
        right, *others = (trial.fresh_step(weights, x, y.astype(float)).loss for y in targets)
        if not -1e-9 <= right < min(others):
            raise Wrong(f"loss: {right:.6g} for a right answer, and {min(others):.6g} for a wrong one")
