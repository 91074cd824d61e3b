"""Opens the pickles of commit 396b459, which held a network's objects as they lay in memory.

Besides the classes below they name each layer, loss, optimizer, schedule and penalty by its module. One that
moves needs a line in `register`.
"""

import sys
from types import ModuleType
from typing import Any

import numpy as np

from ournet.data.batches import Position
from ournet.layers import Flatten
from ournet.model.architecture import Model
from ournet.model.variables import Variables
from ournet.saving.description import CLASSES, describe, rebuild
from ournet.saving.snapshot import Snapshot


class Attributes:
    """Stands in for a class that is gone, and takes whatever its object held."""


def register() -> None:
    """Put each class back under the name by which pickle will look for it."""
    former: dict[str, dict[str, type]] = {
        "ournet.model": {"Model": Attributes, "Variables": Variables},
        "ournet.batches": {"Position": Position},
        "ournet.prediction": {"Predictor": Attributes},
        "ournet.history": {"History": Attributes},
        "ournet.layers.flatten": {"Flatten": Flatten},
    }
    for name, classes in former.items():
        vars(sys.modules.setdefault(name, ModuleType(name))).update(classes)


def snapshot(state: dict[str, Any]) -> Snapshot:
    """From the attributes of a `Network`."""
    old, names = state["model"], {kind: name for name, kind in CLASSES.items()}
    # Built anew, each part gets the settings that it has gained since.
    layers, loss, optimizer = rebuild(describe([old.layers, old.loss, old.optimizer], names.get))
    model = Model(layers, old.shapes[0], loss, optimizer, old.dtype)
    variables = state["variables"].with_arrays(map(np.array, state["variables"].arrays()))
    return Snapshot(model, state["seed"], variables, state["position"])
