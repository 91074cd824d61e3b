"""A fitted estimator's weights, and its outputs.

The weights live in a network. `coefs_` and `intercepts_` are made only when first read: until then nobody can
have edited them, and `predict` need not look. Once they exist, they have the last word.
"""

from __future__ import annotations

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from ournet.data.batches import Position
from ournet.model.architecture import Model
from ournet.network import Network
from ournet.optimizers import SGD
from ournet.sklearn.building import perceptron_layers, with_params, without_alpha
from ournet.sklearn.objectives import ACTIVATIONS, Objective, activated
from ournet.sklearn.parameters import Parameters
from ournet.support.arrays import Array
from ournet.support.trees import leaves, with_leaves

# The network converts X and looks for NaN itself, so scikit-learn need not pass over it too.
X_RULES: dict[str, Any] = {"accept_sparse": "csr", "ensure_all_finite": False}
WEIGHT_ATTRIBUTES = {"coefs_", "intercepts_"}
# Looking for edits in this many weights takes longer than NumPy does to predict so few rows with them.
MANY_WEIGHTS, FEW_ROWS = 2**18, 16


class Fitted(Parameters):
    _network: Network  # ends before the output activation
    _is_assigned = False  # its shapes are those of assigned weights, whatever `hidden_layer_sizes` says
    _fitted_with: tuple[Any, ...] = ()  # the parameters' values, while the network is what they made it
    _task: int | None = None  # what the best loss or score so far was measured on
    out_activation_: str

    def _objective(self, outputs: int) -> Objective:
        """The loss for a network that is made from assigned attributes."""
        raise NotImplementedError

    @cached_property
    def coefs_(self) -> list[Array]:
        return self._copies("coefs_")

    @cached_property
    def intercepts_(self) -> list[Array]:
        return self._copies("intercepts_")

    @property
    def network_(self) -> Network:
        """A new `Network` with the fitted weights. It ends in the output activation."""
        check_is_fitted(self)  # its error is an AttributeError
        net = self._current_network()
        objective: Any = net.loss
        ending, rate = ACTIVATIONS[self.out_activation_], self.learning_rate_init
        model = net.model.changed(
            layers=[*without_alpha(net.layers), *ending],
            loss=objective.counterpart()
            if objective.out_activation == self.out_activation_
            else Objective().counterpart(),
            optimizer=self._optimizer(rate),
            columns=self._columns(),
        )
        params, state = ([*tree, *[()] * len(ending)] for tree in (net.variables.params, net.variables.state))
        variables = net.variables._replace(params=params, state=state, slots=model.initial_slots(params))
        return Network.restore(model, net.seed, variables, Position())

    def _columns(self) -> tuple[str, ...] | None:
        return tuple(map(str, self.feature_names_in_)) if hasattr(self, "feature_names_in_") else None

    def _copies(self, name: str) -> list[Array]:
        if "_network" not in vars(self):
            raise AttributeError(f"this {type(self).__name__} has no {name} until it is fitted")
        return [array.copy() for array in leaves(self._network.variables.params) if _attribute(array) == name]

    def _refresh_weight_attributes(self) -> None:
        """After training. As in scikit-learn, whoever holds one of the arrays sees it change."""
        for name in WEIGHT_ATTRIBUTES & vars(self).keys():
            held = vars(self)[name] = (
                vars(self)[name] if type(vars(self)[name]) is list else list(vars(self)[name])
            )
            arrays = [array for array in leaves(self._network.variables.params) if _attribute(array) == name]
            for index, array in enumerate(arrays):
                if _forms([held[index]]) == _forms([array]) and held[index].flags.writeable:
                    held[index][...] = array
                else:
                    held[index] = array.copy()

    def _outputs(self, X: Any) -> Array:
        output = self._last_layers_output(X)  # first, since it finds `out_activation_` for a restored model
        return activated(self.out_activation_, output)

    def _last_layers_output(self, X: Any) -> Array:
        if not self._is_plain_input(X):  # scikit-learn's checks take longer than predicting a row
            check_is_fitted(self)
            X = validate_data(self, X, reset=False, **X_RULES)
        if vars(self).keys().isdisjoint(WEIGHT_ATTRIBUTES):
            return self._network.predict(X, engine=self.engine, threads=self.threads)
        if (direct := self._direct_output(X)) is not None:
            return direct
        return self._current_network().predict(X, engine=self.engine, threads=self.threads)

    def _is_plain_input(self, X: Any) -> bool:
        """Whether `X` is an array of reals that the fitted estimator can take as it is."""
        if type(X) is not np.ndarray or "_network" not in vars(self) or "feature_names_in_" in vars(self):
            return False
        return X.dtype.kind == "f" and X.shape[1:] == self._network.input_shape and len(X) > 0

    def _direct_output(self, X: Any) -> Array | None:
        """By NumPy, from the weights where they lie, if that is the faster way and all is well with them."""
        net = vars(self).get("_network")
        if net is None or self.engine == "native" or net.model.size < MANY_WEIGHTS or X.shape[0] > FEW_ROWS:
            return None
        params = self._params_like(net)
        if params is None or _forms(params) != _forms(leaves(net.variables.params)):
            return None
        variables = net.variables._replace(params=with_leaves(net.variables.params, params))
        direct = Network.restore(net.model, net.seed, variables, net.position)
        output = direct.predict(X, engine="numpy", threads=self.threads)
        return output if np.isfinite(output).all() else None

    def _current_network(self) -> Network:
        """The network, after taking over whatever was edited or assigned."""
        net = vars(self).get("_network")
        if net is not None and vars(self).keys().isdisjoint(WEIGHT_ATTRIBUTES):
            return net
        if net is None or (params := self._params_like(net)) is None:
            self._restore_from_attributes()
        elif not all(map(np.array_equal, params, leaves(net.variables.params))):
            edited = net.variables._replace(params=with_leaves(net.variables.params, map(np.asarray, params)))
            net.set_weights(net.model.weights(edited))
            self._task = None
        return self._network

    def _params_like(self, net: Network) -> list[Any] | None:
        """`coefs_` and `intercepts_` in the order of the network's parameters, if they have those shapes."""
        held = leaves(net.variables.params)
        if len(self.coefs_) + len(self.intercepts_) != len(held):
            return None
        sources = {name: iter(getattr(self, name)) for name in WEIGHT_ATTRIBUTES}
        params: list[Any] = [next(sources[_attribute(array)], None) for array in held]
        return params if list(map(np.shape, params)) == [array.shape for array in held] else None

    def _restore_from_attributes(self) -> None:
        if self.layers is not None:
            raise ValueError(
                "with layers=, coefs_ and intercepts_ can only replace fitted ones of the same shapes"
            )
        kernels, biases = (list(map(np.asarray, arrays)) for arrays in (self.coefs_, self.intercepts_))
        shapes = [array.shape for array in kernels], [array.shape for array in biases]
        sizes = [*(len(kernel) for kernel in kernels[:1] if kernel.ndim), *(bias.size for bias in biases)]
        if not kernels or shapes != (list(pairwise(sizes)), [(size,) for size in sizes[1:]]):
            raise ValueError(
                f"coefs_ of shapes {shapes[0]} and intercepts_ of {shapes[1]} do not fit together"
            )
        arrays = [array for pair in zip(kernels, biases, strict=True) for array in pair]
        dtype = np.float32 if all(kernel.dtype == np.float32 for kernel in kernels) else np.float64
        objective = self._objective(sizes[-1])
        model = Model(perceptron_layers(self, sizes[1:-1], sizes[-1]), sizes[0], objective, SGD(), dtype)
        net = Network.restore(model, 0, with_params(model, arrays), Position())
        net.set_weights(arrays)  # which refuses NaN
        self._network, self._is_assigned, self._fitted_with, self._task = net, True, (), None
        self.n_features_in_, self.n_outputs_, self.n_layers_ = sizes[0], sizes[-1], len(sizes)
        self.out_activation_ = getattr(self, "out_activation_", objective.out_activation)

    def __sklearn_is_fitted__(self) -> bool:
        return "_network" in vars(self) or "coefs_" in vars(self)


def _attribute(array: Array) -> str:
    return "coefs_" if array.ndim > 1 else "intercepts_"


def _forms(arrays: list[Any]) -> list[Any]:
    return [(array.shape, array.dtype) if type(array) is np.ndarray else None for array in arrays]
