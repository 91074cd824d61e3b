"""What a model asks of its inputs: a shape, tokens, and columns by name."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from experiments.datasets import Dataset
from experiments.datasets.csv_file import name_key
from experiments.datasets.dataset import listed
from experiments.harness.definition import Variant
from ournet.saving.description import describe, rebuild


def embedded(description: Any) -> Iterator[str | None]:
    """For each `Embedding` among described layers: the names that a `Columns` gives it, or else None."""
    if isinstance(description, list | dict):
        before: Any = None
        for part in description.values() if isinstance(description, dict) else description:
            if isinstance(part, dict) and part["type"] == "Embedding":
                chosen = before.get("columns", [0]) if isinstance(before, dict) else [0]
                yield from (name if isinstance(name, str) else None for name in chosen)
            yield from embedded(part)
            before = part


def with_positions(layers: Sequence[Any], columns: Sequence[str]) -> tuple[Any, ...]:
    """Contenders get arrays, so a name in `Columns` becomes the positions of all that column's inputs."""

    def positions(name: str | int) -> list[int]:
        if isinstance(name, int):
            return [name]
        if found := [index for index, own in enumerate(columns) if name_key(own) == name_key(name)]:
            return found
        raise ValueError(f"Columns: {name!r} is not among the inputs ({listed(dict.fromkeys(columns))})")

    def resolved(part: Any) -> Any:
        if isinstance(part, dict) and part["type"] == "Columns":
            return part | {"columns": [index for name in part["columns"] for index in positions(name)]}
        if isinstance(part, dict):
            return {key: resolved(value) for key, value in part.items()}
        return list(map(resolved, part)) if isinstance(part, list) else part

    return rebuild(resolved(describe(layers)))


def shaped(data: Dataset, wanted: list[int] | None, variants: Sequence[Variant]) -> Dataset:
    """Unless a shape is `wanted`, the first that the models take: flat, as stored, or with one channel."""
    size, stored = math.prod(data.input_shape), data.input_shape
    if wanted and math.prod(wanted) != size:
        raise ValueError(f"data.shape: {wanted} holds {math.prod(wanted):,} values, but a row has {size:,}")
    chosen = tuple(wanted or stored)
    for shape in () if wanted else dict.fromkeys([(size,), stored, (*stored, 1)]):
        with suppress(ValueError):
            for variant in variants:
                variant.network(shape, seed=0)
            chosen = shape
            break
    return replace(data, x_train=data.x_train.reshape(-1, *chosen), x_test=data.x_test.reshape(-1, *chosen))
