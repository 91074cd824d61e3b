"""All the arrays that a step changes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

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


class Elsewhere(Protocol):
    """Variables that an engine holds, and makes into arrays only when asked."""

    lock: Any
    variables: Variables | None  # once they have been fetched

    def fetch(self) -> Variables: ...


Held = Variables | Elsewhere


def fetched(held: Held) -> Variables:
    return held if isinstance(held, Variables) else held.fetch()


def are_the_same(one: Held | None, other: Held) -> bool:
    return (
        one is other
        or getattr(one, "variables", None) is other
        or getattr(other, "variables", 0) is one is not None
    )
