"""What a model asks of its inputs: a shape, tokens, and columns by name."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

from experiments.datasets import Dataset
from experiments.datasets.csv_file import name_key
from experiments.datasets.dataset import listed
from experiments.harness.definition import Variant
from ournet import Columns, Embedding
from ournet.layers.blocks import Block, map_layers


def embedded(layers: Sequence[Any]) -> Iterator[str | None]:
    """For each `Embedding` at any depth: the names that a `Columns` before it picks, or else None."""
    for before, layer in pairwise([None, *layers]):
        if isinstance(layer, Embedding):
            picked = before.columns if isinstance(before, Columns) else [None]
            yield from (name if isinstance(name, str) else None for name in picked)
        elif isinstance(layer, Block):
            for stack in layer.stacks:
                yield from embedded(stack)


def with_positions(layers: Sequence[Any], columns: Sequence[str]) -> tuple[Any, ...]:
    """Contenders get arrays, so a name in `Columns` becomes the positions of all that column's inputs."""

    def positions(name: str | int) -> list[int]:
        if isinstance(name, int):
            return [name]
        if found := [index for index, own in enumerate(columns) if name_key(own) == name_key(name)]:
            return found
        raise ValueError(f"Columns: {name!r} is not among the inputs ({listed(dict.fromkeys(columns))})")

    def resolved(layer: Any) -> Any:
        if isinstance(layer, Columns):
            return replace(layer, columns=[index for name in layer.columns for index in positions(name)])
        return map_layers(resolved, layer) if isinstance(layer, Block) else layer

    return tuple(map(resolved, layers))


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
