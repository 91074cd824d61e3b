"""Nested tuples and lists. A block's weights are a tuple of its layers' weights, so they form a tree."""

from collections.abc import Iterable, Iterator
from typing import Any

Tree = Any
BRANCHES = (tuple, list)  # exactly these: a named tuple is a leaf


def leaves(tree: Tree) -> list[Any]:
    found = []
    for item in tree:
        if type(item) not in BRANCHES:
            found.append(item)
        elif item:
            found += leaves(item)
    return found


def with_leaves(tree: Tree, items: Iterable[Any]) -> Tree:
    """The inverse of `leaves`: a tree of the same form that holds `items`."""
    return _refilled(tree, iter(items))


def _refilled(tree: Tree, items: Iterator[Any]) -> Tree:
    refilled = []
    for item in tree:
        refilled.append(next(items) if type(item) not in BRANCHES else item and _refilled(item, items))
    return type(tree)(refilled)
