"""The data and the networks that the studies after Li and Singh (2017) have in common."""

from collections.abc import Sequence
from typing import Any

from experiments.datasets import load_mnist
from experiments.harness.definition import Stored
from ournet import Dense, ReLU, Softmax

CLASSES = 10
THREE_LAYERS = (128, 64)  # the hidden widths: the report counts the output layer too
mnist_pixels = Stored(load_mnist, {"scaling": "divide255"})


def classifier(hidden: Sequence[int], after_each: Sequence[Any] = (ReLU(),), **dense: Any) -> tuple[Any, ...]:
    """Dense layers of the `hidden` widths, each followed by `after_each`, and a softmax over the classes."""
    layers = [layer for width in hidden for layer in (Dense(width, **dense), *after_each)]
    return (*layers, Dense(CLASSES, **dense), Softmax())
