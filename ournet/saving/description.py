"""Layers, losses, optimizers, schedules and penalties as plain data, and back.

Rebuilding looks a name up among known classes. It imports nothing and evaluates nothing.
"""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from operator import attrgetter
from typing import Any

import numpy as np

from ournet import layers, losses, optimizers, regularizers, schedules
from ournet.checks.settings import flag, optional_text
from ournet.layers.blocks import Block
from ournet.model.places import MAX_DEPTH, MAX_LAYERS

BUILT_IN: tuple[type, ...] = (
    *(getattr(layers, name) for name in layers.__all__ if name not in layers.BASES),
    losses.MeanSquaredError, losses.MeanAbsoluteError, losses.Huber, losses.CrossEntropy,
    losses.BinaryCrossEntropy,
    optimizers.SGD, optimizers.Adagrad, optimizers.RMSprop, optimizers.Adam, optimizers.AdamW,
    schedules.ExponentialDecay, schedules.CosineDecay,
    regularizers.L1, regularizers.L2, regularizers.L1L2,
)  # fmt: skip
COMMON = {
    "name": optional_text,
    "trainable": flag,
    "inline": flag,
}  # even where they are not dataclass fields
STACKS = ("layers", "shortcut", "branches")  # a block's settings that hold layers
# Of lists and tables. A block takes up to three levels, and a layer has a few tables and lists of its own.
MAX_NESTING, MAX_CONTAINERS = 3 * MAX_DEPTH + 16, 8 * MAX_LAYERS

Classes = Mapping[str, type]
Naming = Callable[[type], str | None]


def by_name(kinds: Iterable[type]) -> dict[str, type]:
    return {kind.__name__: kind for kind in kinds}


CLASSES = by_name(BUILT_IN)


def describe(part: Any, name_of: Naming = attrgetter("__name__")) -> Any:
    """Dense(10) becomes {"type": "Dense", "units": 10, ...}. An object that gets no name stays as it is."""
    if isinstance(part, np.generic):
        part = part.item()
    if part is None or isinstance(part, bool | int | float | str):
        return part
    if isinstance(part, tuple | list):
        return [describe(item, name_of) for item in part]
    if (name := name_of(type(part))) is None:
        return part
    return {"type": name, **{key: describe(value, name_of) for key, value in _settings(part).items()}}


def rebuild(description: Any, classes: Classes = CLASSES) -> Any:
    """The inverse of `describe`. It raises ValueError for whatever is wrong with the description."""
    _check_size(description)
    return _rebuilt(description, classes)


def _fields(kind: type) -> dict[str, dataclasses.Field[Any]]:
    return {field.name: field for field in dataclasses.fields(kind)} if dataclasses.is_dataclass(kind) else {}


def _setting_names(kind: type) -> list[str]:
    common = ["name", "trainable"] if issubclass(kind, layers.Layer) else []
    common += ["inline"] * issubclass(kind, layers.Activation)
    return [name for name in _fields(kind) if name not in common] + common


def _settings(part: Any) -> dict[str, Any]:
    kind = type(part)
    names, fields = _setting_names(kind), _fields(kind)
    is_record = hasattr(part, "__dict__") and kind.__module__ != "builtins"  # a function is not
    if not is_record or set(vars(part)) - set(names) or "type" in names:
        raise ValueError(
            f"{kind.__name__} cannot be described: a part's settings must be dataclass fields "
            'that hold numbers, text or tuples, and none may be called "type"'
        )

    def goes_without_saying(name: str) -> bool:
        if name not in fields:
            return name not in vars(part)
        return name in COMMON and getattr(part, name) is fields[name].default

    return {name: getattr(part, name) for name in names if not goes_without_saying(name)}


def _check_size(description: Any) -> None:
    level, count = [[description]], 0
    for _ in range(MAX_NESTING):
        contents = (each.values() if type(each) is dict else each for each in level)
        level = [item for items in contents for item in items if type(item) in (list, dict)]
        if (count := count + len(level)) > MAX_CONTAINERS:
            raise ValueError(f"it has more parts than the {MAX_LAYERS:,} layers that a network may have")
        if not level:
            return
    raise ValueError(f"blocks or settings are nested more than {MAX_DEPTH} deep")


def _rebuilt(description: Any, classes: Classes, is_layer: bool = False) -> Any:
    if isinstance(description, list):
        return tuple([_rebuilt(item, classes, is_layer) for item in description])
    if is_layer and isinstance(description, str):  # "ReLU" is short for {"type": "ReLU"}
        description = {"type": description}
    if not isinstance(description, dict):
        return description
    name = description.get("type")
    if not isinstance(name, str) or name not in classes:
        raise ValueError(f"type must be one of {', '.join(classes)}, not {name!r}")
    kind = classes[name]
    settings = {
        key: _rebuilt(value, classes, key in STACKS and issubclass(kind, Block))
        for key, value in description.items()
        if key != "type"
    }
    return _made(kind, settings)


def _made(kind: type, settings: dict[str, Any]) -> Any:
    name, names, fields = kind.__name__, _setting_names(kind), _fields(kind)
    for key in settings.keys() - set(names):
        raise ValueError(f"{name} has no setting {key!r}; it has {', '.join(names) or 'none'}")
    arguments = {key: field for key, field in fields.items() if field.init}
    for key, field in arguments.items():
        if key not in settings and field.default is field.default_factory is dataclasses.MISSING:
            raise ValueError(f"{name} needs the setting {key!r}")
    try:
        part = kind(**{key: value for key, value in settings.items() if key in arguments})
    except TypeError as error:
        raise ValueError(f"{name}: {error}") from None
    for key in settings.keys() - arguments.keys():
        value = settings[key] if key in fields else COMMON[key](f"{name}'s {key}", settings[key])
        object.__setattr__(part, key, value)
    return part
