"""Step the user's network beside Keras, and stop at the first quantity that differs."""

import sysconfig
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from experiments.check import mistakes
from experiments.check.cases import Case, Step, keras_steps
from experiments.check.mistakes import Cause, agree
from experiments.contenders import Unsupported
from experiments.contenders.user_file import AdapterError, UserNetwork

NOT_USERS_CODE = (
    sysconfig.get_path("purelib"),
    sysconfig.get_path("stdlib"),
    str(Path(__file__).parents[1]),
    "<",
)


@dataclass(frozen=True)
class Difference:
    step: int  # from 1; 0 is before the first
    layer: int | None  # from 1
    quantity: str
    detail: str
    causes: tuple[Cause, ...] = ()

    def __str__(self) -> str:
        when = f"step {self.step}" if self.step else "before step 1"
        return f"{when}, {f'layer {self.layer}, ' if self.layer else ''}{self.quantity}: {self.detail}"


def first_difference(
    adapter: Callable[..., Any], case: Case, steps: int, tolerance: float
) -> Difference | None:
    """None if every step agrees. Raises `Unsupported` if the adapter declines the model."""
    net, reference = case.network(), keras_steps(case, steps)
    taken: list[Step] = []
    number = 0
    try:
        network = UserNetwork(adapter, net)
        weights = network.weights()
        for layer, name, yours, keras in _by_layer(weights, reference[0].before):
            if not agree(yours, keras, tolerance):
                causes = mistakes.explain_start(yours, keras, tolerance)
                return Difference(0, layer, name, _detail(yours, keras), causes)
        for number, expected in enumerate(reference, start=1):
            outputs = network.outputs(expected.x.copy())
            loss = network.step(expected.x.copy(), expected.y.copy())
            taken.append(Step(expected.x, expected.y, weights, outputs, loss, network.weights()))
            weights = taken[-1].after
            for layer_or_loss, name, yours, keras in _quantities(taken[-1], expected):
                if not agree(yours, keras, tolerance):
                    causes = mistakes.explain(case, taken, expected, tolerance) or mistakes.explain_small(
                        yours, keras
                    )
                    return Difference(number, layer_or_loss, name, _detail(yours, keras), causes)
    except (AdapterError, Unsupported):
        raise
    except (Exception, SystemExit) as error:
        return Difference(
            number, None, "exception", describe_exception(error), mistakes.explain_exception(error, case)
        )
    return None


def describe_exception(error: BaseException) -> str:
    """One line, with the last place in the user's code that it passed through."""
    frames = [
        f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(NOT_USERS_CODE)
    ]
    place = f" at {Path(frames[-1].filename).name}, line {frames[-1].lineno}" if frames else ""
    return f"{type(error).__name__}{place}: {' '.join(str(error).split())}"


def _quantities(yours: Step, keras: Step) -> Iterator[tuple[int | None, str, np.ndarray, np.ndarray]]:
    """In the order that a step computes them, so the first to differ is nearest to the mistake."""
    depth = len(keras.outputs)
    for layer, output in enumerate(yours.outputs, start=depth - len(yours.outputs) + 1):
        yield layer, "output", output, keras.outputs[layer - 1]
    yield None, "loss", np.array(yours.loss), np.array(keras.loss)
    for layer, name, after, expected in _by_layer(yours.after, keras.after):
        if after.shape != expected.shape:
            yield layer, name, after, expected
    for layer, name, update, expected in sorted(
        _by_layer(yours.updates, keras.updates), key=lambda item: -item[0]
    ):
        yield layer, f"{name} update", update, expected


def _by_layer(
    yours: list[np.ndarray], keras: list[np.ndarray]
) -> Iterator[tuple[int, str, np.ndarray, np.ndarray]]:
    for index, (own, expected) in enumerate(zip(yours, keras, strict=True)):
        yield index // 2 + 1, mistakes.PARAMETERS[index % 2], own, expected


def _detail(yours: np.ndarray, keras: np.ndarray) -> str:
    if yours.shape != keras.shape:
        return f"yours has shape {yours.shape}, Keras {keras.shape}"
    worst = np.unravel_index(np.argmax(np.abs(yours - keras)), keras.shape)
    place = f" at {[int(i) for i in worst]}" if worst else ""
    return f"yours is {yours[worst]:.10g}{place}, Keras {keras[worst]:.10g}"
