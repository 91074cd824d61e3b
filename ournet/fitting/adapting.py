"""Finding the statistics of a network's `Normalization` layers."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from ournet.data.rows import Rows
from ournet.engines.estimates import Estimates
from ournet.layers import Mode, Normalization
from ournet.model.architecture import Model
from ournet.model.places import Place, map_places
from ournet.model.variables import Variables
from ournet.model.weights import places_named, with_weights
from ournet.step import infer
from ournet.support.arrays import Array
from ournet.support.trees import Tree


class Reached(Exception):
    """Ends a forward pass at a `Tap`, and carries what came there."""


class Tap(Place):
    def forward(self, x: Array, params: Tree, mode: Mode) -> tuple[Array, Any]:
        raise Reached(x if mode.mask is None else x[mode.mask])


def adapted(model: Model, variables: Variables, x: Rows, name: str | None) -> Variables:
    """In order, so that each layer sees what the earlier ones now make of `x`. Padding does not count."""
    places = [place for place in places_named(model, name) if isinstance(place.layer, Normalization)]
    if not places:
        raise ValueError(
            f"{'the network' if name is None else repr(name)} has no Normalization layer to adapt"
        )
    for place in places:
        parts = (part for part in _inputs(model, variables, x.require_finite(), place) if part.size)
        if (first := next(parts, None)) is None:
            raise ValueError(f"{place.label!r} cannot adapt to nothing but padding")
        statistics = place.layer.statistics(chain([first], parts))  # type: ignore[attr-defined]
        if not np.all(np.abs(statistics) <= np.finfo(model.dtype).max):
            raise ValueError(f"the variance that {place.label!r} finds is too large for {model.dtype}")
        variables = with_weights(model, variables, [*statistics, 0], place.label)
    return variables


def _inputs(model: Model, variables: Variables, x: Rows, place: Place) -> Iterator[Array]:
    stack = map_places(lambda each: Tap(**vars(each)) if each is place else each, model.stack)
    for part in Estimates(model).parts(x, len(x)):
        try:
            infer(stack, variables, x.for_numpy(part))
        except Reached as reached:
            yield reached.args[0]


def never_adapted(model: Model, variables: Variables) -> list[str]:
    """The `Normalization` layers that still pass their input on unchanged, though nobody asked for that."""
    names = []
    for place in model.single_layers:
        if isinstance(place.layer, Normalization) and place.layer.mean is None:
            mean, variance, _ = model.weights(variables, [place])
            names += [place.label] * bool((mean == 0).all() and (variance == 1).all())
    return names
