"""What a trace can and cannot know about users' own parts.

A trace runs a part's code once. It misses whatever else that code depends on or changes, and no test can
prove that there is nothing. So `auto` traces only parts that declare `pure = True`. Their attributes may
still change between calls, and what was compiled is then thrown away.
"""

from __future__ import annotations

import gc
import os
import random
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FunctionType
from typing import Any

import numpy as np

from ournet.checks.settings import Settings, is_built_in
from ournet.engines.errors import Untraceable
from ournet.engines.watching import Key, Watch
from ournet.model.architecture import Model


def undeclared(model: Model) -> list[str]:
    """A subclass must say it again, since it may add anything."""
    kinds = dict.fromkeys(map(type, model.custom_parts))
    return [kind.__name__ for kind in kinds if vars(kind).get("pure") is not True]


def attributes(model: Model) -> dict[Key, Any]:
    """It differs from an earlier result if anything has changed that users' parts are seen to read."""
    return Watch(model.custom_parts).values if model.custom_parts else {}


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
            if isinstance(part := frame.f_locals.get("self"), Settings) and frame.f_code.co_name[0] != "<"
        ]
        own = [(part, method) for part, method in parts if not is_built_in(type(part))] or parts
        where = f"{type(own[-1][0]).__name__}.{own[-1][1]}" if own else getattr(error, "where", "this model")
        cause = f"it uses {error}" if isinstance(error, Untraceable) else f"tracing it fails ({error})"
        raise Untraceable(f'{purpose} {where}: {cause}. engine="numpy" can run it') from error


_pausing: list[bool] = []  # an entry for each call that has turned the collector off


@contextmanager
def collector_paused() -> Iterator[None]:
    """A long sequence makes many objects, and Python's collector would go over them again and again."""
    if not gc.isenabled():
        yield
        return
    _pausing.append(True)
    gc.disable()
    try:
        yield
    finally:
        _resume_collecting()


def _resume_collecting() -> None:
    if _pausing:
        _pausing.clear()
        gc.enable()


if hasattr(os, "register_at_fork"):  # a child lacks the thread that would have done it
    os.register_at_fork(after_in_child=_resume_collecting)


@contextmanager
def _unchanged(model: Model) -> Iterator[None]:
    parts = model.custom_parts
    if not parts:
        yield
        return
    watch, generators = Watch(parts), (np.random.get_state(), random.getstate())
    before, undoing = watch.values, watch.undoing()
    try:
        yield
    finally:
        after = attributes(model)
        changed = [key for key in {**before, **after} if before.get(key) != after.get(key)]
        for undo in undoing if changed else ():
            undo()
        # Another thread may have drawn, so a part declared pure is suspected only if its code says so.
        is_suspect = undeclared(model) or _method_with(parts, "random")
        draws = is_suspect and _flat(np.random.get_state(), random.getstate()) != _flat(*generators)
        if draws:
            np.random.set_state(generators[0])
            random.setstate(generators[1])
    if changed:
        number, name = changed[0]
        raise _blaming([parts[number]], name, f"{name!r} to keep state, which compiled code would not change")
    if draws:
        raise _blaming(parts, "random", "random numbers that are not from mode.uniform")


def _flat(numpy_state: Any, python_state: Any) -> tuple[Any, ...]:
    values = numpy_state if isinstance(numpy_state, tuple) else (str(numpy_state),)
    return *(np.asarray(value).tolist() for value in values), python_state


def _method_with(parts: list[Any], name: str) -> str | None:
    """The first of users' methods that mentions `name`."""
    methods = (
        f"{type(part).__name__}.{method}"
        for part in parts
        for kind in type(part).__mro__
        if not is_built_in(kind)
        for method, function in vars(kind).items()
        if isinstance(function, FunctionType)
        and not method.startswith("__")
        and name in (*function.__code__.co_names, *function.__code__.co_freevars)
    )
    return next(methods, None)


def _blaming(parts: list[Any], name: str, what: str) -> Untraceable:
    error, kinds = Untraceable(what), dict.fromkeys(type(part).__name__ for part in parts)
    vars(error)["where"] = _method_with(parts, name) or " or ".join(kinds)
    return error
