"""Experiments that run ournet beside Keras and other peers. Each is a module with an `EXPERIMENT`."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from experiments.harness.definition import Experiment

NAMES = (
    *("regression", "mnist", "softmax", "depth", "batch_size", "notmnist", "optimizers", "convnet"),
    *("mnist1d", "names"),
)


def built_in(name: str) -> Experiment:
    """The definition of one of `NAMES`."""
    return importlib.import_module(f"experiments.{name}").EXPERIMENT
