"""What a trace can and cannot know about users' own parts.

A trace runs a part's code once. It misses whatever else that code depends on or changes, and no test can
prove that there is nothing. So `auto` traces only parts that declare `pure = True`. Their attributes may still
change between calls, and what was compiled is then thrown away.
"""

from __future__ import annotations

import gc
import random
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from ournet.checks.settings import Settings, is_built_in
from ournet.engines.errors import Untraceable
from ournet.model.architecture import Model

CONTAINERS = (list, dict, set)
MAX_DEPTH = 8  # of objects within a part's attributes


def undeclared(model: Model) -> list[str]:
    """A subclass must say it again, since it may add anything."""
    kinds = dict.fromkeys(map(type, model.custom_parts))
    return [kind.__name__ for kind in kinds if vars(kind).get("pure") is not True]


def attributes(model: Model) -> dict[tuple[Any, str], Any]:
    """The values of users' parts' attributes, and of their classes', by the part's number and the name."""
    return {
        (number, name): _value(value, 0)
        for number, part in enumerate(model.custom_parts)
        for owner in _owners(part)
        for name, value in vars(owner).items()
        if not name.startswith("__") and name != "learning_rate"  # which is not traced
    }


def _owners(part: Any) -> list[Any]:
    """From the farthest, so that what the part sees comes last."""
    return [*(kind for kind in type(part).__mro__[-2::-1] if not is_built_in(kind)), part]


def _value(value: Any, depth: int) -> Any:
    if value is None or isinstance(value, int | float | str | np.generic):
        return repr(value)
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype, value.tobytes()
    if isinstance(value, np.random.Generator):
        return str(value.bit_generator.state)
    if depth < MAX_DEPTH and not isinstance(value, type | FunctionType | ModuleType):
        if isinstance(value, tuple | list | set):
            return [_value(item, depth + 1) for item in value]
        if isinstance(value, dict) or hasattr(value, "__dict__"):
            items = value if isinstance(value, dict) else vars(value)
            return type(value), [(key, _value(item, depth + 1)) for key, item in items.items()]
    return _Same(value)


class _Same:
    """Equal only to one that holds the very same object."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.value is self.value


def _contents(value: Any, depth: int = 0) -> Iterator[tuple[Any, Any]]:
    """Each changeable thing that `value` holds, with a copy of what is in it now."""
    if isinstance(value, np.ndarray) and value.flags.writeable:
        yield value, value.copy()
    elif isinstance(value, np.random.Generator):
        yield value, value.bit_generator.state
    elif depth <= MAX_DEPTH and not isinstance(value, type | FunctionType | ModuleType):
        holder = value if isinstance(value, (*CONTAINERS, tuple)) else getattr(value, "__dict__", ())
        if isinstance(holder, CONTAINERS):
            yield holder, copy(holder)
        for item in holder.values() if isinstance(holder, dict) else holder:
            yield from _contents(item, depth + 1)


def _put_back(holder: Any, contents: Any) -> None:
    if isinstance(holder, np.random.Generator):
        holder.bit_generator.state = contents
    elif isinstance(holder, list | np.ndarray):
        holder[slice(None) if isinstance(holder, list) else ...] = contents  # type: ignore[call-overload]
    else:
        holder.clear()
        holder.update(contents)


@contextmanager
def tracing(model: Model, purpose: str = "the native engine cannot compile") -> Iterator[None]:
    """Runs a trace. If it fails, or changes a part, it names the method and leaves everything as it was."""
    try:
        with np.errstate(all="ignore"), collector_paused(), _unchanged(model):
            yield
    except MemoryError:
        raise
    except Exception as error:  # a user's code may fail on a symbol in any way
        parts = [
            (part, frame.f_code.co_name)
            for frame, _ in traceback.walk_tb(error.__traceback__)
            if isinstance(part := frame.f_locals.get("self"), Settings)
        ]
        own = [(part, method) for part, method in parts if not is_built_in(type(part))] or parts
        where = f"{type(own[-1][0]).__name__}.{own[-1][1]}" if own else getattr(error, "where", "this model")
        cause = f"it uses {error}" if isinstance(error, Untraceable) else f"tracing it fails ({error})"
        raise Untraceable(f'{purpose} {where}: {cause}. engine="numpy" can run it') from error


@contextmanager
def collector_paused() -> Iterator[None]:
    """A long sequence makes many objects, and Python's collector would go over them again and again."""
    collects = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collects:
            gc.enable()


@contextmanager
def _unchanged(model: Model) -> Iterator[None]:
    if not model.custom_parts:
        yield
        return
    before, generators = attributes(model), (np.random.get_state(), random.getstate())
    classes = {kind: dict(vars(kind)) for part in model.custom_parts for kind in _owners(part)[:-1]}
    held = [[value for name, value in own.items() if not name.startswith("__")] for own in classes.values()]
    contents = list(_contents((*model.custom_parts, *(value for values in held for value in values))))
    try:
        yield
    finally:
        after = attributes(model)
        changed = sorted(key for key in before.keys() | after.keys() if before.get(key) != after.get(key))
        if changed:
            for holder, earlier in contents:
                _put_back(holder, earlier)
            for kind, own in classes.items():
                for name in [name for name, value in vars(kind).items() if own.get(name) is not value]:
                    setattr(kind, name, own[name]) if name in own else delattr(kind, name)
        draws = _value((np.random.get_state(), random.getstate()), 0) != _value(generators, 0)
        if draws:
            np.random.set_state(generators[0])
            random.setstate(generators[1])
    if changed:
        number, name = changed[0]
        raise _blaming(
            [model.custom_parts[number]], name, f"its attribute {name!r} to keep state, which it changes"
        )
    if draws and undeclared(model):  # if all are declared, another thread must have drawn
        raise _blaming(model.custom_parts, "random", "random numbers that are not from mode.uniform")


def _blaming(parts: list[Any], name: str, what: str) -> Untraceable:
    """An error for the first method that mentions `name`."""
    error = Untraceable(what)
    methods = (
        f"{type(part).__name__}.{method}"
        for part in parts
        for kind in _owners(part)[-2::-1]
        for method, function in vars(kind).items()
        if isinstance(function, FunctionType)
        and not method.startswith("__")
        and name in function.__code__.co_names
    )
    vars(error)["where"] = next(methods, " or ".join(dict.fromkeys(type(part).__name__ for part in parts)))
    return error
