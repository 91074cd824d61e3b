"""Judge a `forward` and `backward` pair: is one ournet's layer, and the other its derivative?"""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from experiments.check.differences import FLOAT32_TOLERANCE, close, contrast, refute
from experiments.check.findings import RIGHT, SKIPPED, Finding, Wrong, describe_exception
from experiments.check.layer_kinds import KINDS, Kind
from experiments.contenders.user_file import AdapterError

FORM = "(forward, backward), or (forward, backward, shapes)"


class Pair(NamedTuple):
    forward: Callable[..., Any]
    backward: Callable[..., Any]
    settings: dict[str, int]
    tolerance: float

    def run(self, arrays: Sequence[np.ndarray]) -> tuple[np.ndarray, tuple[Any, ...]]:
        """The output, and the cache if there is one."""
        returned = self.forward(*(array.copy() for array in arrays), *self.settings.values())
        output, *rest = returned if isinstance(returned, tuple) else [returned]
        return np.array(output), tuple(rest[-1:])


def check_layers(layers: Any, tolerance: float) -> Iterator[Finding]:
    if not isinstance(layers, Mapping):
        raise AdapterError(f"LAYER_CHECKS must be a dict from a name to {FORM}")
    for name, entry in layers.items():
        if not (isinstance(entry, tuple | list) and len(entry) in (2, 3) and all(map(callable, entry[:2]))):
            raise AdapterError(f"LAYER_CHECKS[{name!r}] must be {FORM}")
        forward, backward, *shapes = entry
        kind = None if shapes else KINDS.get(str(name).partition(" ")[0])
        if not kind and not shapes:
            raise AdapterError(f"LAYER_CHECKS[{name!r}] needs shapes, or one of the names {', '.join(KINDS)}")
        single = "single" in str(name).split()
        for settings in kind.settings if kind else [{}]:
            pair = Pair(forward, backward, settings, tolerance)
            subject = ", ".join([str(name), *(f"{key}={value}" for key, value in settings.items())])
            try:
                summary, arrays = _check_forward(pair, kind, single) if kind else _random_arrays(*shapes)
                _check_backward(pair, arrays)
                yield Finding(subject, RIGHT, summary)
            except Wrong as wrong:
                yield wrong.finding(subject)
            except (Exception, SystemExit) as error:
                if isinstance(error, NotImplementedError) and str(error):  # a bare one is an exercise undone
                    yield Finding(subject, SKIPPED, str(error))
                else:
                    yield Wrong(describe_exception(error)).finding(subject)


def _random_arrays(shapes: Sequence[Any]) -> tuple[str, dict[str, np.ndarray]]:
    rng = np.random.default_rng(0)
    arrays = {f"array {number}": rng.normal(size=shape) for number, shape in enumerate(shapes, start=1)}
    return "by finite differences alone", arrays


def _check_forward(pair: Pair, kind: Kind, single: bool) -> tuple[str, dict[str, np.ndarray]]:
    """Try every layout and variant. Returns the one that gives the user's output, and arrays in it."""
    errors: list[str] = []
    fits: list[tuple[float, str, dict[str, np.ndarray], np.ndarray, np.ndarray]] = []
    parameters = inspect.signature(pair.forward).parameters.values()
    # Only on request: code that is right on one example, such as k.T, may be meant for a batch.
    layouts = [layout for layout, axes in kind.layouts.items() if ("n" not in axes) == single]
    for layout in layouts or kind.layouts:
        arrays, variants = kind.example(layout, pair.settings)
        if "h0" in arrays and sum(p.default is p.empty for p in parameters) < len(arrays):
            del arrays["h0"]
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        try:
            output = pair.run([0 * array if name == "h0" else array for name, array in arrays.items()])[0]
        except NotImplementedError:
            raise
        except Exception as error:
            errors.append(f"with {shapes}: {describe_exception(error)}")
            continue
        for name, expected in variants:
            if expected.shape == output.shape:
                fits.append((np.abs(output - expected).max(), name, arrays, output, expected))
        errors.append(f"with {shapes}: {output.shape}, where ournet has {variants[0][1].shape}")
    if not fits:
        errors.append('if it takes one example and no batch, add " single" to its name')
        raise Wrong("forward gives the output's shape in no layout", notes=errors)
    _, name, arrays, output, expected = min(fits, key=lambda fit: fit[0])
    if not close(output, expected, pair.tolerance):
        raise Wrong(f"forward: {contrast(output, expected, 'ournet')}")
    return f"as ournet's layer ({name})" if name else "as ournet's layer", arrays


def _check_backward(pair: Pair, arrays: dict[str, np.ndarray]) -> None:
    """For the loss Σ δ·y, the delta that reaches the layer is δ."""
    values = list(arrays.values())
    output, cache = pair.run(values)
    delta = np.random.default_rng(1).normal(size=output.shape)
    returned = pair.backward(delta.copy(), *cache)
    gradients = list(map(np.array, returned if isinstance(returned, tuple | list) else [returned]))
    if len(gradients) != len(arrays) or any(array.dtype.kind not in "fiu" for array in gradients):
        raise Wrong(f"backward must return the gradients of {', '.join(arrays)}, as arrays in that order")
    float32 = output.dtype == np.float32
    tolerance = FLOAT32_TOLERANCE if float32 else pair.tolerance

    def loss(arrays: list[np.ndarray]) -> float:
        return np.vdot(delta, pair.run(arrays)[0])

    for index, (name, array) in enumerate(arrays.items()):
        if gradients[index].squeeze().shape != array.squeeze().shape:
            raise Wrong(f"the gradient of {name} has shape {gradients[index].shape}, not {array.shape}")
        if place := refute(loss, values, index, gradients[index].reshape(array.shape), tolerance, float32):
            raise Wrong(f"the gradient of {name}: {place}")
