"""A network as a versioned record and named arrays, which files and pickles hold. See docs/saving.md."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ournet.checks.settings import flag, whole_number
from ournet.data.batches import Position
from ournet.model.architecture import Model
from ournet.model.variables import Variables
from ournet.saving.description import Classes, Naming, describe, rebuild
from ournet.support.arrays import Array, Shape
from ournet.support.trees import BRANCHES, Tree, with_leaves

VERSION = 2
ABSENT_FROM_VERSION_1 = {"columns": None, "target_columns": None, "has_slots": True}
PARTS = ("layers", "loss", "optimizer")
MAX_COUNT = 2**53  # of steps, epochs or rows

Record = dict[str, Any]


class Snapshot(NamedTuple):
    """Where a network stands."""

    model: Model
    seed: int
    variables: Variables
    position: Position


def pack(net: Snapshot, name_of: Naming, include_optimizer: bool = True) -> tuple[Record, dict[str, Array]]:
    model = net.model
    record = {
        "version": VERSION,
        **{name: describe(getattr(model, name), name_of) for name in PARTS},
        "input_shape": list(model.written_shape),
        "columns": model.columns and list(model.columns),
        "target_columns": model.target_columns and list(model.target_columns),
        "dtype": model.dtype.name,
        "seed": int(net.seed),
        "position": (net.position if include_optimizer else Position())._asdict(),
        "has_slots": include_optimizer,
    }
    variables = net.variables if include_optimizer else net.variables._replace(slots=[])
    arrays = {
        name: np.asarray(array, model.dtype, order="C")
        for kind, tree in variables._asdict().items()
        for name, array in _named(kind, tree)
    }
    return record, arrays


def unpack(record: Record, classes: Classes, read: Callable[[str, Shape, np.dtype[Any]], Array]) -> Snapshot:
    """`read` gives the array of a name, which must have that shape and type."""
    if checked_version(record) == 1:
        record = record | ABSENT_FROM_VERSION_1
    layers, loss, optimizer = (rebuild(record[name], classes) for name in PARTS)
    names = _columns(record["columns"]), _columns(record["target_columns"])
    model = Model(layers, record["input_shape"], loss, optimizer, record["dtype"], *names)
    seed, position = whole_number("seed", record["seed"], 0), _position(record["position"])

    def read_like(kind: str, tree: Tree) -> Tree:
        arrays = (read(name, tuple(like.shape), model.dtype) for name, like in _named(kind, tree))
        return with_leaves(tree, arrays)

    params, state = read_like("params", model.parameters), read_like("state", model.state)
    slots = model.initial_slots(params)
    if flag("has_slots", record["has_slots"]):
        slots = read_like("slots", slots)
    return Snapshot(model, seed, Variables(params, state, slots), position)


def checked_version(record: Mapping[str, Any]) -> int:
    if (version := whole_number("its version", record["version"])) > VERSION:
        raise ValueError(
            f"it has format version {version}, and this ournet reads up to {VERSION}: upgrade ournet"
        )
    return version


def _named(name: str, tree: Tree) -> Iterator[tuple[str, Any]]:
    """Each leaf with its path, such as params.2.0."""
    for index, item in enumerate(tree):
        if type(item) in BRANCHES:
            yield from _named(f"{name}.{index}", item)
        else:
            yield f"{name}.{index}", item


def _columns(names: Any) -> tuple[str, ...] | None:
    if names is not None and not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise ValueError("its columns must be a list of names")
    return None if names is None else tuple(names)


def _position(counts: Any) -> Position:
    position = Position(**{name: whole_number(name, count, 0) for name, count in {**counts}.items()})
    if (
        max(position) > MAX_COUNT
        or position.row >= max(position.rows, 1)
        or position.schedule_start > position.step
    ):
        raise ValueError(f"no training reaches {position}")
    return position
