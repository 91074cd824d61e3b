"""An estimator's state as plain data and arrays, so that its pickle names no internal module."""

from dataclasses import MISSING, fields
from typing import Any

from ournet.network import Network
from ournet.saving import description, pickles
from ournet.sklearn import objectives
from ournet.sklearn.parameters import InverseScaling

VERSION = 2  # the pickles of commit 396b459 have no number
CLASSES = description.CLASSES | description.by_name([
    objectives.SquaredError, objectives.AbsoluteError, objectives.HuberError, objectives.PoissonDeviance,
    objectives.LogLoss, objectives.BinaryLogLoss, objectives.Ridge, InverseScaling,
])  # fmt: skip


def state_of(estimator: Any) -> dict[str, Any]:
    state = vars(estimator) | {"_version": VERSION}
    state.pop("_fitted_with", None)
    if "_network" in state:
        state["_network"] = pickles.pickled(state["_network"].snapshot(), CLASSES)
    if isinstance(layers := state.get("layers"), list | tuple):
        state["layers"] = type(layers)(description.describe(layers, pickles.naming()))
    return state


def restore(estimator: Any, state: dict[str, Any]) -> None:
    state = dict(state)
    if (version := state.pop("_version", 1)) > VERSION:
        raise ValueError(f"this estimator was pickled in format {version}, by a newer ournet: upgrade ournet")
    if version == 1:
        _migrate(state)
    elif "_network" in state:
        state["_network"] = Network.restore(*pickles.unpickled(state["_network"], CLASSES))
    if isinstance(layers := state.get("layers"), list | tuple):
        state["layers"] = type(layers)(description.rebuild(list(layers)))
    defaults = {field.name: field.default for field in fields(estimator) if field.default is not MISSING}
    vars(estimator).update(defaults | state)


def _migrate(state: dict[str, Any]) -> None:
    """The network has migrated itself, in `ournet.saving.old_pickles`."""
    if "_binarizer" in state:
        state["_has_sparse_labels"] = state.pop("_binarizer").sparse_input_
    if "_stalled_epochs" in state:
        state["_no_improvement_count"] = state.pop("_stalled_epochs")
        state["validation_loss_curve_"] = None if state["validation_scores_"] is None else []
    if "_rate" in state and state["learning_rate"] == "adaptive":
        state["_slowdown"] = state["learning_rate_init"] / state["_rate"]
    for name in ("_objective", "_best_weights", "_rate"):
        state.pop(name, None)
