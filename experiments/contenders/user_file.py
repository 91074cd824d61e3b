"""A user's own network, behind the `Adapter` class of their file, which `experiments.check` drives too."""

from __future__ import annotations

import importlib.util
import inspect
import sys
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

import ournet
from experiments.contenders.base import Progress, Task, Trace, Trainer, Unsupported, no_progress
from ournet import L2, SGD, Adam, Dense, Network

ACTIVATIONS: dict[str, type[ournet.Activation]] = {
    "relu": ournet.ReLU,
    "sigmoid": ournet.Sigmoid,
    "tanh": ournet.Tanh,
    "softmax": ournet.Softmax,
}
LOSSES = {
    "mse": ournet.MeanSquaredError,
    "cross_entropy": ournet.CrossEntropy,
    "binary_cross_entropy": ournet.BinaryCrossEntropy,
}
METHODS = ("step", "outputs", "weights")
MODULE_NAME = "users_network"


class AdapterError(ValueError):
    """The file does not keep to the adapter's interface."""


def run_file(path: Path) -> ModuleType:
    """Run the user's file as a module, with its neighbours importable."""
    spec = importlib.util.spec_from_file_location(MODULE_NAME, path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise AdapterError(f"{path} is not a Python file")
    module = sys.modules[MODULE_NAME] = importlib.util.module_from_spec(spec)
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)  # last, so that the user's keras.py or random.py hides no library
    # Not through the loader: its cached bytecode can miss an edit made within the same second.
    exec(compile(path.read_bytes(), str(path), "exec"), module.__dict__)
    return module


def find_adapter(module: ModuleType) -> Callable[..., Any]:
    adapter: Any = getattr(module, "Adapter", None)
    if not all(callable(getattr(adapter, method, None)) for method in METHODS):
        raise AdapterError(
            f"{module.__file__} needs a class Adapter with the methods {', '.join(METHODS)}; "
            "see docs/your-network.md"
        )
    return adapter


def known_losses(adapter: Callable[..., Any]) -> Collection[str]:
    losses = getattr(adapter, "losses", None)
    if isinstance(losses, str):
        return [losses]
    return losses if isinstance(losses, Collection) and losses else ("mse", "cross_entropy")


class UserNetwork:
    """An adapter, started from `weights` in Keras's order, with what it returns put into one form."""

    def __init__(
        self,
        adapter: Callable[..., Any],
        weights: list[np.ndarray],
        activations: Sequence[str],
        loss: str,
        rate: float,
        **options: float,
    ) -> None:
        self.depth, self.rate = len(activations), rate
        self.no_biases = [np.zeros_like(bias) for bias in weights[1::2]]
        try:
            self.adapter = adapter(weights[::2], weights[1::2], list(activations), loss, rate, **options)
        except NotImplementedError as error:
            raise Unsupported(str(error) or "the adapter does not implement this model") from None

    def step(self, x: np.ndarray, y: np.ndarray) -> float:
        loss = self.adapter.step(x, y)
        if loss is None or np.size(loss) != 1:
            raise AdapterError(f"Adapter.step must return the batch's loss as one number, not {_shown(loss)}")
        return float(np.asarray(loss).item())

    def outputs(self, x: np.ndarray) -> list[np.ndarray]:
        """Every layer's output, or only the last."""
        returned = self.adapter.outputs(x)
        outputs = returned if isinstance(returned, list | tuple) else [returned]
        if returned is None or len(outputs) not in (1, self.depth):
            raise AdapterError(
                f"Adapter.outputs must return one array or {self.depth}, not {_shown(returned)}"
            )
        arrays = map(np.array, outputs)  # a single row or a single output may have lost its axis
        return [a.reshape(len(x), -1) if a.ndim < 2 and a.size % len(x) == 0 else a for a in arrays]

    def weights(self) -> list[np.ndarray]:
        """Copies, in Keras's order. A bias may be kept as a row or a column."""
        returned = self.adapter.weights()
        if isinstance(returned, Sequence) and len(returned) == 2 and returned[1] is None:
            returned = returned[0], self.no_biases
        if not isinstance(returned, Sequence) or [len(part) for part in returned] != [self.depth] * 2:
            raise AdapterError(
                f"Adapter.weights must return two lists, of {self.depth} kernels and {self.depth} biases"
            )
        pairs = zip(*returned, strict=True)
        return [array for kernel, bias in pairs for array in (np.array(kernel), np.array(bias).ravel())]


class UserFileTrainer(Trainer):
    def __init__(self, task: Task, path: Path) -> None:
        super().__init__(task)
        adapter = find_adapter(run_file(path))
        activations, loss, rate, options = _describe(task.net)
        if loss not in known_losses(adapter):
            raise Unsupported(f"{loss} is not among Adapter.losses")
        if missing := options.keys() - inspect.signature(adapter).parameters.keys():
            raise Unsupported(f"the adapter trains by plain SGD, and takes no {' or '.join(sorted(missing))}")
        self.network = UserNetwork(adapter, task.net.get_weights(), activations, loss, rate, **options)

    def train(self, progress: Progress = no_progress) -> Trace:
        losses = []
        for rows in self.task.batches():
            # Copies, because code such as `y -= output` would spoil the data for later passes.
            x, y = (
                data[rows].copy() if isinstance(rows, slice) else data[rows]
                for data in (self.task.x, self.task.y)
            )
            losses.append(self.network.step(x, y))
            progress(len(losses))
        return Trace(np.array(losses))

    def get_weights(self) -> list[np.ndarray]:
        return self.network.weights()

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.network.outputs(x)[-1]


def _describe(net: Network) -> tuple[list[str], str, float, dict[str, float]]:
    """Each dense layer's activation, the loss, the rate and the options. An adapter is told nothing else."""
    activation_names: dict[type, str] = {kind: name for name, kind in ACTIVATIONS.items()}
    activations: list[str] = []
    penalties = set()
    for layer in net.layers:
        if isinstance(layer, Dense):
            if not layer.use_bias or layer.bias_regularizer or not layer.trainable:
                raise Unsupported("an adapter's layers are all trained, and have a bias with no penalty")
            penalties.add(layer.kernel_regularizer)
            activations.append("linear")
        elif type(layer) in activation_names and activations[-1:] == ["linear"]:
            activations[-1] = activation_names[type(layer)]
        else:
            raise Unsupported(
                f"an adapter has dense layers with one activation each, and no {type(layer).__name__}"
            )
    loss = next((name for name, kind in LOSSES.items() if net.loss == kind()), None)
    if loss is None:
        raise Unsupported(f"an adapter is not told of the loss {net.loss}")
    if "softmax" in activations[:-1] or (activations[-1] == "softmax") != (loss == "cross_entropy"):
        raise Unsupported("an adapter has softmax only as the last layer, and only with cross-entropy")
    if loss == "binary_cross_entropy" and activations[-1] != "sigmoid":
        raise Unsupported("an adapter has binary cross-entropy only after a sigmoid")
    if len(net.input_shape) != 1:
        raise Unsupported("an adapter takes flat rows")
    penalty = penalties.pop()
    if penalties or not isinstance(penalty, L2 | None):
        raise Unsupported("an adapter's only penalty is the same L2 on every kernel")
    rate, momentum = net.optimizer.learning_rate, getattr(net.optimizer, "momentum", 0.0)
    if not isinstance(rate, float | int) or net.optimizer not in (SGD(rate, momentum), Adam(rate)):
        raise Unsupported("an adapter trains by plain SGD, momentum or Adam's defaults, at a constant rate")
    options = {"momentum": momentum, "adam": net.optimizer == Adam(rate), "l2": penalty.l2 if penalty else 0}
    return activations, loss, rate, {name: value for name, value in options.items() if value}


def _shown(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of shape {value.shape}"
    return f"{len(value)} items" if isinstance(value, list | tuple) else repr(value)
