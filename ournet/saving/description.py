"""Layers, losses, optimizers, schedules and penalties as plain data, and back.

Rebuilding looks a name up among known classes. It imports nothing and evaluates nothing.
"""

import dataclasses
from collections.abc import Iterable
from typing import Any

from ournet import layers, losses, optimizers, regularizers, schedules

BUILT_IN: tuple[type, ...] = (
    *(getattr(layers, name) for name in layers.__all__ if name not in layers.BASES),
    losses.MeanSquaredError, losses.MeanAbsoluteError, losses.Huber, losses.CrossEntropy,
    losses.BinaryCrossEntropy,
    optimizers.SGD, optimizers.Adagrad, optimizers.RMSprop, optimizers.Adam, optimizers.AdamW,
    schedules.ExponentialDecay, schedules.CosineDecay,
    regularizers.L1, regularizers.L2, regularizers.L1L2,
)  # fmt: skip


def describe(part: Any) -> Any:
    """Dense(10) becomes {"type": "Dense", "units": 10, ...}, ready for JSON."""
    if part is None or isinstance(part, bool | int | float | str):
        return part
    if isinstance(part, tuple | list):
        return [describe(item) for item in part]
    names = [field.name for field in dataclasses.fields(part)] if dataclasses.is_dataclass(part) else []
    if not hasattr(part, "__dict__") or set(vars(part)) - set(names):
        raise ValueError(
            f"{type(part).__name__} cannot be described: a part's settings must be dataclass fields "
            "that hold numbers, text or tuples"
        )
    return {"type": type(part).__name__, **{name: describe(getattr(part, name)) for name in names}}


def rebuild(description: Any, custom: Iterable[type] = ()) -> Any:
    """The inverse of `describe`. `custom` lists the user's own classes."""
    custom = tuple(custom)
    if isinstance(description, list):
        return tuple(rebuild(item, custom) for item in description)
    if not isinstance(description, dict):
        return description
    known = {kind.__name__: kind for kind in (*BUILT_IN, *custom)}
    name = description.get("type")
    if not isinstance(name, str) or name not in known:
        raise ValueError(f"type must be one of {', '.join(known)}, not {name!r}")
    fields = dataclasses.fields(known[name]) if dataclasses.is_dataclass(known[name]) else ()
    names = [field.name for field in fields]
    settings = {key: rebuild(value, custom) for key, value in description.items() if key != "type"}
    for key in settings.keys() - set(names):
        raise ValueError(f"{name} has no setting {key!r}; it has {', '.join(names) or 'none'}")
    for field in fields:
        if field.name not in settings and field.default is field.default_factory is dataclasses.MISSING:
            raise ValueError(f"{name} needs the setting {field.name!r}")
    return known[name](**settings)
