"""A model is built for one length of sequence. Another length is another model, with the same weights."""

from contextlib import suppress

from ournet.layers.blocks import Stack
from ournet.model.places import Place, Placer
from ournet.support.arrays import Shape

# For `input_shape=(None, ...)`. They divide by usual strides, and the second is for wide windows.
STAND_IN_LENGTHS = (120, 9600)


def stand_in_shape(layers: Stack, rest: Shape) -> Shape:
    """A shape to build with, for rows of shape (None, *rest)."""

    def places(length: int) -> list[Place]:
        placer = Placer(layers)
        placer.stack(layers, (length, *rest), 0, True, False)
        return placer.places

    length = STAND_IN_LENGTHS[0]
    for candidate in STAND_IN_LENGTHS:
        with suppress(ValueError):
            places(candidate)
            length = candidate
            break
    try:
        require_same_weights(places(length), places(2 * length))
    except ValueError as error:
        raise ValueError(f"input_shape has None for the length, but {error}") from None
    return length, *rest


def require_same_weights(places: list[Place], others: list[Place]) -> None:
    for place, other in zip(places, others, strict=True):
        shapes = ([array.shape for array in each.declared] for each in (place, other))
        if not place.is_block and next(shapes) != next(shapes):
            raise ValueError(f"the weights of {place.label!r} depend on the length")
