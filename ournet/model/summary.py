"""A model as a table of text."""

import math

from ournet.model.architecture import Model


def summary(model: Model) -> str:
    shapes = written_shapes(model)
    rows = [("Layer", "Name", "Output shape", "Weights"), ("Input", "", str(model.written_shape), "")]
    for place in model.places:
        count = "" if place.is_block else f"{sum(math.prod(array.shape) for array in place.declared):,}"
        kind = "  " * place.depth + type(place.layer).__name__ + " (frozen)" * (not place.layer.trainable)
        rows.append((kind, place.label, str(shapes[place.label]), count))
    rows.append(("Total", "", "", f"{model.size:,}"))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join([*map(str.ljust, texts, widths), count.rjust(widths[-1])]) for *texts, count in rows]
    parts = f"{type(model.loss).__name__}, {type(model.optimizer).__name__}, {model.dtype}"
    return "\n".join([*map(str.rstrip, lines), parts])


def written_shapes(model: Model) -> dict[str, tuple[int | None, ...]]:
    """Each layer's output shape. If the input's length is None, so is a size that follows it."""
    other = model
    if model.written_shape[0] is None:
        other = model.changed(input_shape=(2 * model.input_shape[0], *model.input_shape[1:]))
    return {
        place.label: tuple(a if a == b else None for a, b in zip(place.shape, same.shape, strict=True))
        for place, same in zip(model.places, other.places, strict=True)
    }
