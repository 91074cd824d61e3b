"""All the arrays that a step changes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from ournet.support.arrays import Array, Arrays
from ournet.support.trees import Tree, leaves, with_leaves


class Variables(NamedTuple):
    """They are replaced, never written to."""

    params: list[Tree]  # for each layer
    state: list[Tree]  # for each layer
    slots: list[Arrays]  # the optimizer's, for each parameter

    def arrays(self) -> list[Array]:
        return leaves(self)

    def with_arrays(self, arrays: Iterable[Any]) -> Variables:
        """The inverse of `arrays`."""
        return Variables(*with_leaves(list(self), arrays))
