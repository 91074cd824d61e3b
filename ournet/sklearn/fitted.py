"""A fitted estimator's weights, and its outputs."""

from __future__ import annotations

from copy import copy
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from ournet.network import Network
from ournet.sklearn.objectives import Objective
from ournet.sklearn.parameters import Parameters
from ournet.support.arrays import Array

# The network converts X and looks for NaN itself, so scikit-learn need not pass over it too.
X_RULES: dict[str, Any] = {"accept_sparse": "csr", "ensure_all_finite": False}
WEIGHT_ATTRIBUTES = {"coefs_", "intercepts_"}
# Looking for edits in this many weights takes longer than NumPy does to predict so few rows with them.
MANY_WEIGHTS, FEW_ROWS = 2**18, 16


class Fitted(Parameters):
    _network: Network
    _objective: Objective

    # Made when first read. Until then nobody can have edited them, and `predict` need not look.
    @cached_property
    def coefs_(self) -> list[Array]:
        return self._copies("coefs_", 0)

    @cached_property
    def intercepts_(self) -> list[Array]:
        return self._copies("intercepts_", 1)

    def _copies(self, name: str, place: int) -> list[Array]:
        if not self.__sklearn_is_fitted__():
            raise AttributeError(f"this {type(self).__name__} has no {name} until it is fitted")
        return [layer[place].copy() for layer in self._network.variables.params if layer]

    def _forget_weight_attributes(self) -> None:
        for name in WEIGHT_ATTRIBUTES:
            vars(self).pop(name, None)

    def _weights(self) -> list[Array]:
        if WEIGHT_ATTRIBUTES.isdisjoint(vars(self)):
            return list(chain(*self._network.variables.params))
        return [array for pair in zip(self.coefs_, self.intercepts_, strict=True) for array in pair]

    def _outputs(self, X: Any) -> Array:
        if not self._is_plain_input(X):  # scikit-learn's checks take longer than predicting a row
            check_is_fitted(self)
            X = validate_data(self, X, reset=False, **X_RULES)
        if not WEIGHT_ATTRIBUTES.isdisjoint(vars(self)):
            # People prune or replace coefs_, and expect predictions to follow.
            weights, held = self._weights(), list(chain(*self._network.variables.params))
            if _forms(weights) == _forms(held) and (outputs := self._direct_outputs(X, weights)) is not None:
                return outputs
            if len(weights) != len(held) or not all(map(np.array_equal, weights, held)):
                self._network = copy(self._network)  # a shallow copy of the estimator may share it
                self._network.set_weights(weights)
        return self._objective.prediction(self._network.predict(X, engine=self.engine, threads=self.threads))

    def _direct_outputs(self, X: Any, weights: list[Array]) -> Array | None:
        """By NumPy, from the weights where they lie, if that is the faster way and all is well with them."""
        net = self._network
        if self.engine == "native" or net.model.size < MANY_WEIGHTS or X.shape[0] > FEW_ROWS:
            return None
        variables = net.variables._replace(slots=[]).with_arrays(weights)
        direct = Network.restore(net.model, net.seed, variables, net.position)
        outputs = direct.predict(X, engine="numpy", threads=self.threads)
        return self._objective.prediction(outputs) if np.isfinite(outputs).all() else None

    def _is_plain_input(self, X: Any) -> bool:
        """Whether `X` is an array of reals that the fitted estimator can take as it is."""
        if (
            not self.__sklearn_is_fitted__()
            or hasattr(self, "feature_names_in_")
            or type(X) is not np.ndarray
        ):
            return False
        return X.dtype.kind == "f" and X.shape[1:] == self._network.input_shape and len(X) > 0

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_network")


def _forms(arrays: list[Any]) -> list[Any]:
    return [(array.shape, array.dtype) if type(array) is np.ndarray else None for array in arrays]
