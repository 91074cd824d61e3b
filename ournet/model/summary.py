"""A model as a table of text."""

import math

from ournet.model.architecture import Model
from ournet.support.arrays import Shape


def summary(model: Model) -> str:
    shapes = [model.input_shape, *(place.shape for place in model.places)]
    others = shapes
    if model.written_shape[0] is None:  # a size that follows the length shows as None
        longer = model.changed(input_shape=(2 * model.input_shape[0], *model.input_shape[1:]))
        others = [longer.input_shape, *(place.shape for place in longer.places)]
    first, *shown = map(_shown, shapes, others)
    rows = [("Layer", "Name", "Output shape", "Weights"), ("Input", "", first, "")]
    for place, shape in zip(model.places, shown, strict=True):
        count = "" if place.is_block else f"{sum(math.prod(array.shape) for array in place.declared):,}"
        kind = "  " * place.depth + type(place.layer).__name__ + " (frozen)" * (not place.layer.trainable)
        rows.append((kind, place.label, shape, count))
    rows.append(("Total", "", "", f"{model.size:,}"))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join([*map(str.ljust, texts, widths), count.rjust(widths[-1])]) for *texts, count in rows]
    parts = f"{type(model.loss).__name__}, {type(model.optimizer).__name__}, {model.dtype}"
    return "\n".join([*map(str.rstrip, lines), parts])


def _shown(shape: Shape, other: Shape) -> str:
    return str(tuple(size if size == same else None for size, same in zip(shape, other, strict=True)))
