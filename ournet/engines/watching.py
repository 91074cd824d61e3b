"""What users' own parts can read beside their arguments, so that a change to it can be noticed or undone.

That is their attributes, their classes', the variables that their methods name, and all that those hold.
"""

from __future__ import annotations

import dis
import random
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from functools import lru_cache, partial
from logging import Logger
from types import CodeType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from ournet.checks.settings import is_built_in
from ournet.schedules import Schedule

Key = tuple[int, str]  # a part's number, and the name of the attribute or variable
PLAIN = (type(None), int, float, complex, str, bytes, range, np.generic)
COLLECTIONS = (tuple, list, dict, set, deque)
NEVER_TRACED = ("parameters", "state", "output_shape", "expand", "init")  # methods that only set a part up


class Watch:
    """Everything within the parts' reach, at one moment."""

    def __init__(self, parts: Sequence[Any]) -> None:
        self.modules = {
            kind.__module__ for part in parts for kind in type(part).__mro__[:-1] if not is_built_in(kind)
        }
        self.things: list[Any] = []
        self.values: dict[Key, list[Any]] = defaultdict(list)
        seen = set()
        for number, part in enumerate(parts):
            waiting = deque([("", part, True)])
            while waiting:
                name, thing, gives_names = waiting.popleft()
                if isinstance(thing, PLAIN):
                    self.values[number, name].append(repr(thing))
                elif id(thing) in seen:
                    self.values[number, name].append(id(thing))
                else:
                    seen.add(id(thing))
                    self.things.append(thing)
                    inside = list(self._inside(thing))
                    self.values[number, name].append(_summary(thing, bool(inside)))
                    gives_names = gives_names or isinstance(thing, type | FunctionType)
                    waiting += [((gives_names and own) or name, value, False) for own, value in inside]

    def _inside(self, thing: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(thing, COLLECTIONS):
            yield from (("", item) for item in thing)
            yield from (("", item) for item in (thing.values() if isinstance(thing, dict) else ()))
        yield from self._named(thing).items()
        kinds = thing.__bases__ if isinstance(thing, type) else (type(thing),)
        yield from (("", kind) for kind in kinds if kind.__module__ in self.modules)

    def _named(self, thing: Any) -> dict[str, Any]:
        if isinstance(thing, FunctionType):
            names = _globals_of(thing.__code__) if thing.__module__ in self.modules else ()
            found = {name: thing.__globals__[name] for name in names if name in thing.__globals__}
            for name, cell in _cells(thing).items():
                with suppress(ValueError):  # it is not assigned yet
                    found[name] = cell.cell_contents
            return found | {f"{thing.__name__}'s defaults": thing.__defaults__}
        if isinstance(thing, type):
            own = vars(thing) if thing.__module__ in self.modules else {}
            return {name: value for name, value in own.items() if _may_be_traced(name, value)}
        if isinstance(thing, ModuleType | Logger) or str(type(thing).__module__).startswith("ournet.engines"):
            return {}
        kind: Any = type(thing)
        found = {name: getattr(thing, name) for name in _slots_of(kind) if hasattr(thing, name)}
        if isinstance(vars_ := getattr(thing, "__dict__", None), dict):
            found |= vars_
        # A schedule is never traced: it is called in Python, and may keep what state it likes.
        if isinstance(found.get("learning_rate"), Schedule):
            del found["learning_rate"]
        return found

    def undoing(self) -> list[Callable[[], None]]:
        """Calls that will put everything back as it is now."""
        calls: list[Callable[[], None]] = []
        for thing in self.things:
            if isinstance(thing, (np.ndarray, *COLLECTIONS)):
                calls.append(partial(_refill, thing, copy(thing)))
            elif (state := generator_state(thing)) is not None:
                calls.append(partial(set_generator_state, thing, state))
            calls.append(partial(self._reassign, thing, self._named(thing)))
        return calls

    def _reassign(self, thing: Any, before: dict[str, Any]) -> None:
        now, missing = self._named(thing), object()
        for name in before.keys() | now.keys():
            if (value := before.get(name, missing)) is now.get(name, missing):
                continue
            if not isinstance(thing, FunctionType):
                base: Any = type if isinstance(thing, type) else object  # past a frozen dataclass's guard
                base.__delattr__(thing, name) if value is missing else base.__setattr__(thing, name, value)
            elif cell := _cells(thing).get(name):
                delattr(cell, "cell_contents") if value is missing else setattr(cell, "cell_contents", value)
            else:
                thing.__globals__.pop(name) if value is missing else thing.__globals__.update({name: value})


def _may_be_traced(name: str, value: Any) -> bool:
    if name.startswith("__"):
        return name == "__call__"
    return name not in NEVER_TRACED or not isinstance(value, FunctionType)


def _summary(thing: Any, has_contents: bool) -> Any:
    """What must stay equal, apart from the things inside it."""
    if isinstance(thing, np.ndarray):
        return thing.shape, thing.dtype, thing.tobytes()
    if (state := generator_state(thing)) is not None:
        return state
    if isinstance(thing, COLLECTIONS):
        return type(thing), len(thing)
    # The object itself is kept so that no other gets its id. Equal ids spare it from being compared.
    return type(thing) if has_contents and not callable(thing) else (id(thing), thing)


def _refill(thing: Any, contents: Any) -> None:
    if isinstance(thing, np.ndarray):
        if thing.tobytes() != contents.tobytes():
            thing[...] = contents
    elif not isinstance(thing, tuple) and _identities(thing) != _identities(contents):
        thing.clear()
        thing.extend(contents) if isinstance(thing, list | deque) else thing.update(contents)


def _identities(items: Any) -> list[int]:
    return [*map(id, items), *map(id, items.values() if isinstance(items, dict) else ())]


def generator_state(thing: Any) -> Any:
    """None unless it is a source of random numbers."""
    if isinstance(thing, np.random.Generator | np.random.RandomState):
        state: Any = thing.get_state(False) if hasattr(thing, "get_state") else thing.bit_generator.state
        inner = {name: np.asarray(value).tolist() for name, value in state["state"].items()}
        return {name: np.asarray(value).tolist() for name, value in state.items()} | {"state": inner}
    return thing.getstate() if type(thing) is random.Random else None


def set_generator_state(thing: Any, state: Any) -> None:
    if isinstance(thing, np.random.Generator):
        thing.bit_generator.state = state
    else:
        (thing.setstate if isinstance(thing, random.Random) else thing.set_state)(state)


def _cells(function: FunctionType) -> dict[str, Any]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


@lru_cache(maxsize=1024)
def _globals_of(code: CodeType) -> list[str]:
    inner = (name for each in code.co_consts if isinstance(each, CodeType) for name in _globals_of(each))
    own = (each.argval for each in dis.get_instructions(code) if each.opname.endswith("_GLOBAL"))
    return [*own, *inner]


@lru_cache(maxsize=1024)
def _slots_of(kind: Any) -> list[str]:
    """These also reach into partial functions, properties and bound methods."""
    members = (pair for base in kind.__mro__ for pair in vars(base).items())
    return [name for name, member in members if isinstance(member, MemberDescriptorType)]
