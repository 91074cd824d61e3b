"""A network as one safetensors file. docs/saving.md gives the format.

Loading runs no code from the file, and reads no array whose shape the architecture does not call for.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ournet.checks.settings import whole_number
from ournet.data.batches import Position
from ournet.model.architecture import Model
from ournet.model.places import MAX_LAYERS
from ournet.model.variables import Variables
from ournet.saving.description import BUILT_IN, describe, rebuild
from ournet.saving.files import atomic_write
from ournet.support.arrays import Array, Arrays

VERSION = 1
METADATA_KEY = "ournet"
MAX_HEADER_BYTES = 2**24
MAX_COUNT = 2**53  # of steps, epochs or rows


class Snapshot(NamedTuple):
    """Where a network stands."""

    model: Model
    seed: int
    variables: Variables
    position: Position


def write(net: Snapshot, path: str | os.PathLike[str], include_optimizer: bool = True) -> None:
    from safetensors.numpy import save as serialise

    model = net.model
    if not include_optimizer:
        variables = net.variables._replace(slots=model.initial_slots(net.variables.params))
        net = net._replace(variables=variables, position=Position())
    parts = {"layers": model.layers, "loss": model.loss, "optimizer": model.optimizer}
    record = {
        "version": VERSION,
        **{name: describe(part) for name, part in parts.items()},
        "custom": _custom_names(tuple(parts.values())),
        "input_shape": model.input_shape,
        "dtype": model.dtype.name,
        "seed": net.seed,
        "position": net.position._asdict(),
    }
    arrays = {
        _array_name(kind, owner, place): np.asarray(array, model.dtype, order="C")
        for kind, groups in net.variables._asdict().items()
        for owner, group in enumerate(groups)
        for place, array in enumerate(group)
    }
    content = serialise(arrays, {METADATA_KEY: json.dumps(record)})
    _check_header(content[:9])  # never write what could not be loaded
    with atomic_write(path) as temporary:
        temporary.write_bytes(content)


def read(path: str | os.PathLike[str], custom: Iterable[type] = ()) -> Snapshot:
    """The network that `Network.save` wrote. `custom` lists the classes of your own that it uses."""
    from safetensors import SafetensorError, safe_open

    custom = tuple(custom)
    for kind in custom:
        if not isinstance(kind, type):
            raise TypeError(f"custom must list classes, as in custom=[MyLayer], not {kind!r}")
    try:
        with open(path, "rb") as stream:
            _check_header(stream.read(9))
        with safe_open(os.fspath(path), "numpy") as file:
            return _read_network(file, custom)
    except SafetensorError as error:
        reason = f"it is cut short or damaged ({error})"
    except KeyError as error:
        reason = f"its description lacks {error}"
    except (TypeError, RecursionError, OverflowError) as error:
        reason = f"its description is damaged ({error})"
    except ValueError as error:
        reason = str(error)
    raise ValueError(f"cannot load {os.fspath(path)}: {reason}")


def _array_name(kind: str, owner: int, place: int) -> str:
    return f"{kind}.{owner}.{place}"


def _classes(part: Any) -> Iterator[type]:
    if isinstance(part, tuple | list):
        yield from chain.from_iterable(map(_classes, part))
    elif hasattr(part, "__dict__"):
        yield type(part)
        yield from _classes(tuple(vars(part).values()))


def _custom_names(parts: tuple[Any, ...]) -> list[str]:
    """The file knows a class only by its name, so two classes must not share one."""
    names = sorted(kind.__name__ for kind in set(_classes(parts)) - set(BUILT_IN))
    taken = {kind.__name__ for kind in BUILT_IN}
    for name in names:
        if name in taken:
            raise ValueError(f"two classes are called {name}: rename yours to save the network")
        taken.add(name)
    return names


def _check_header(start: bytes) -> None:
    """A safetensors file opens with its header's length, in 8 bytes, and then that header's "{"."""
    if len(start) < 9:
        raise ValueError("it is empty or cut short")
    if start[8:] != b"{":
        raise ValueError("it is not a safetensors file, so Network.save did not write it")
    if (size := int.from_bytes(start[:8], "little")) > MAX_HEADER_BYTES:
        raise ValueError(f"the file's header takes {size:,} bytes; the limit is {MAX_HEADER_BYTES:,}")


def _read_record(file: Any) -> dict[str, Any]:
    text = (file.metadata() or {}).get(METADATA_KEY)
    if text is None:
        raise ValueError("it is a safetensors file, but Network.save did not write it")
    try:
        record = json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"its description is damaged ({error})") from None
    if (version := whole_number("its version", record["version"])) > VERSION:
        raise ValueError(
            f"it has format version {version}, and this ournet reads up to {VERSION}: upgrade ournet"
        )
    return record


def _read_network(file: Any, custom: tuple[type, ...]) -> Snapshot:
    record = _read_record(file)
    if not set(record["custom"]) <= {kind.__name__ for kind in custom}:
        names = ", ".join(record["custom"])
        raise ValueError(f"it uses classes that are not part of ournet: pass custom=[{names}]")
    if len(record["layers"]) > MAX_LAYERS:
        raise ValueError(f"it has {len(record['layers']):,} layers; the limit is {MAX_LAYERS:,}")
    layers, loss, optimizer = (rebuild(record[name], custom) for name in ("layers", "loss", "optimizer"))
    model = Model(layers, record["input_shape"], loss, optimizer, record["dtype"])
    seed = whole_number("seed", record["seed"], 0)
    position = Position(*(whole_number(name, record["position"][name], 0) for name in Position._fields))
    if max(position) > MAX_COUNT or position.row >= max(position.rows, 1):
        raise ValueError(f"no training reaches {position}")
    return Snapshot(model, seed, _read_variables(file, model), position)


def _read_variables(file: Any, model: Model) -> Variables:
    unread = set(file.keys())
    dtype = f"F{8 * model.dtype.itemsize}"

    def read(name: str, shape: tuple[int, ...]) -> Array:
        if name not in unread:
            raise ValueError(f"it lacks the array {name}")
        unread.remove(name)
        stored = file.get_slice(name)
        found = stored.get_dtype(), tuple(stored.get_shape())
        if found != (dtype, tuple(shape)):
            raise ValueError(f"{name} is {found[0]} {found[1]}, but the network needs {dtype} {shape}")
        array = file.get_tensor(name)
        if not np.isfinite(array).all():
            raise ValueError(f"{name} holds NaN or infinity")
        return array

    def read_groups(kind: str, like: Iterable[Iterable[Any]]) -> list[Arrays]:
        return [
            tuple(read(_array_name(kind, owner, place), array.shape) for place, array in enumerate(group))
            for owner, group in enumerate(like)
        ]

    params, state = read_groups("params", model.parameters), read_groups("state", model.state)
    slots = read_groups("slots", map(model.optimizer.init, chain(*params)))
    if unread:
        raise ValueError(f"it holds the array {min(unread)!r}, for which the network has no place")
    return Variables(params, state, slots)
