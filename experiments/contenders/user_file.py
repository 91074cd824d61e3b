"""A user's own network, behind the `Adapter` class of their file, which `experiments.check` drives too."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from experiments.contenders.base import Progress, Task, Trace, Trainer, Unsupported, no_progress
from ournet import SGD, CrossEntropy, Dense, MeanSquaredError, Network, ReLU, Sigmoid, Softmax, Tanh

ACTIVATIONS = {"relu": ReLU, "sigmoid": Sigmoid, "tanh": Tanh, "softmax": Softmax}
LOSSES = {"mse": MeanSquaredError, "cross_entropy": CrossEntropy}
METHODS = ("step", "outputs", "weights")
MODULE_NAME = "users_network"


class AdapterError(ValueError):
    """The file does not keep to the adapter's interface."""


def load_adapter(path: Path) -> Callable[..., Any]:
    """Run the user's file as a module, with its neighbours importable, and return its `Adapter`."""
    spec = importlib.util.spec_from_file_location(MODULE_NAME, path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise AdapterError(f"{path} is not a Python file")
    module = sys.modules[MODULE_NAME] = importlib.util.module_from_spec(spec)
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)  # last, so that the user's keras.py or random.py hides no library
    # Not through the loader: its cached bytecode can miss an edit made within the same second.
    exec(compile(path.read_bytes(), str(path), "exec"), module.__dict__)
    adapter: Any = getattr(module, "Adapter", None)
    if not all(callable(getattr(adapter, method, None)) for method in METHODS):
        raise AdapterError(
            f"{path} needs a class Adapter with the methods {', '.join(METHODS)}; see docs/your-network.md"
        )
    return adapter


class UserNetwork:
    """An adapter, started from the weights of `net`, with what it returns put into one form."""

    def __init__(self, adapter: Callable[..., Any], net: Network) -> None:
        activations, loss = _plain_model(net)
        weights = [array.copy() for array in net.get_weights()]
        self.depth = len(activations)
        try:
            self.adapter = adapter(
                weights[::2], weights[1::2], activations, loss, net.optimizer.learning_rate
            )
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
        return [
            np.array(output).reshape(-1, 1) if np.ndim(output) == 1 else np.array(output)
            for output in outputs
        ]

    def weights(self) -> list[np.ndarray]:
        """Copies, in Keras's order. A bias may be kept as a row or a column."""
        returned = self.adapter.weights()
        if not isinstance(returned, Sequence) or [len(part) for part in returned] != [self.depth] * 2:
            raise AdapterError(
                f"Adapter.weights must return two lists, of {self.depth} kernels and {self.depth} biases"
            )
        pairs = zip(*returned, strict=True)
        return [array for kernel, bias in pairs for array in (np.array(kernel), np.array(bias).ravel())]


class UserFileTrainer(Trainer):
    def __init__(self, task: Task, path: Path) -> None:
        super().__init__(task)
        self.network = UserNetwork(load_adapter(path), task.net)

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


def _plain_model(net: Network) -> tuple[list[str], str]:
    """The names of each dense layer's activation and of the loss. An adapter is told nothing else."""
    activation_names: dict[type, str] = {kind: name for name, kind in ACTIVATIONS.items()}
    activations: list[str] = []
    for layer in net.layers:
        if isinstance(layer, Dense):
            if not layer.use_bias or layer.kernel_regularizer or layer.bias_regularizer:
                raise Unsupported("an adapter's layers have a bias and no penalty")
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
    rate = net.optimizer.learning_rate
    if not isinstance(rate, float | int) or net.optimizer != SGD(rate):
        raise Unsupported("an adapter trains by plain SGD at a constant rate")
    return activations, loss


def _shown(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of shape {value.shape}"
    return f"{len(value)} items" if isinstance(value, list | tuple) else repr(value)
