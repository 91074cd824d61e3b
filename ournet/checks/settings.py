"""Checks on settings, with errors that name the setting and quote its value."""

import math
from collections import Counter
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def whole_number(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def number(name: str, value: Any, least: float = 0, below: float = math.inf) -> float:
    """Return a Python float, which, unlike a NumPy scalar, never changes an array's dtype."""
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not is_number or not least <= value < below:
        lower = f" of at least {least}" if least > -math.inf else ""
        upper = f" and below {below}" if below < math.inf else ""
        raise ValueError(f"{name} must be a finite number{lower}{upper}, not {value!r}")
    return float(value)


def positive(name: str, value: Any) -> float:
    if number(name, value, -math.inf) <= 0:
        raise ValueError(f"{name} must be above 0, not {value!r}")
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be true or false, not {value!r}")
    return bool(value)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value


def sizes(name: str, value: Any, count: int, least: int = 1) -> tuple[int, ...]:
    """Read 3 as (3, 3), for a `count` of 2."""
    each = value if isinstance(value, tuple | list) else (value,) * count
    if len(each) != count:
        raise ValueError(f"{name} must be one whole number{' or two' * (count == 2)}, not {value!r}")
    return tuple(whole_number(name, size, least) for size in each)


def optional_text(name: str, value: Any) -> str | None:
    if value is not None and not (isinstance(value, str) and value):
        raise ValueError(f"{name} must be some text, not {value!r}")
    return value


def column_names(name: str, value: Any, shape: tuple[Any, ...] | None = None) -> tuple[str, ...] | None:
    """Names for the last axis of `shape`, or for the first if a frame fills it, as one of (steps, 1)."""
    if value is None:
        return None
    names = tuple(value) if np.iterable(value) and not isinstance(value, str) else ()
    if not names or not all(isinstance(each, str) for each in names):
        raise ValueError(f"{name} must be a list of names, not {value!r}")
    if len(set(names)) < len(names):
        raise ValueError(f"{name} has the name {Counter(names).most_common(1)[0][0]!r} more than once")
    if shape is not None and shape[-1] != len(names) and shape != (len(names), 1):
        raise ValueError(f"{name} has {len(names)} names, but the network takes rows of shape {shape}")
    return tuple(map(str, names))


def instance(value: Any, kind: type, example: str) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"each {kind.__name__.lower()} must be an object such as {example}, not {value!r}")
    return value


def is_built_in(kind: type) -> bool:
    return kind.__module__.startswith("ournet.")


class Settings:
    """Base of the frozen records that describe a network."""

    def check(self, field: str, rule: Any, *limits: Any) -> None:
        """Hold a field to a rule of this module, and store its plain form."""
        plain = rule(f"{type(self).__name__}'s {field}", getattr(self, field), *limits)
        object.__setattr__(self, field, plain)
