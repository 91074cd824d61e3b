"""Follows the mask of padded steps through a model, to find where it is lost."""

from collections.abc import Iterable
from typing import Any

from ournet.layers import (
    BatchNormalization,
    Bidirectional,
    Embedding,
    LayerNormalization,
    Masking,
    Normalization,
)
from ournet.layers.base import DropsMask
from ournet.layers.pooling import GlobalAveragePooling, GlobalMaxPooling
from ournet.layers.recurrent import Recurrent
from ournet.model.places import Place


def lost_masks(stack: Iterable[Place]) -> list[str]:
    """A sentence for each place after which padding changes the result."""
    found: list[str] = []

    def through_all(places: Iterable[Place], masked: bool) -> bool:
        shifter = None
        for place in places:
            if shifter and isinstance(place.layer, Masking) and not place.layer.mask_value:
                found.append(f"{place.label!r} (Masking) comes after {shifter!r}, which shifts the zeros")
            if isinstance(place.layer, Normalization | BatchNormalization | LayerNormalization):
                shifter = place.label
            masked = through(place, masked)
        return masked

    def through(place: Place, masked: bool) -> bool:
        layer: Any = place.running
        name = f"{place.label!r} ({type(layer).__name__})"
        if place.is_block:
            each = [through_all(inner, masked) for inner in layer.stacks]
            if any(each) and not all(each):
                found.append(f"{name} loses the mask of padded steps, which only some of its branches have")
            return all(each)
        if isinstance(layer, Embedding | Masking):
            return isinstance(layer, Masking) or layer.mask_zero
        if not masked:
            return False
        if isinstance(layer, DropsMask | GlobalMaxPooling):
            found.append(f"{name} does not use the mask of padded steps, and does not pass it on")
        elif isinstance(layer, Recurrent) and layer.go_backwards and layer.return_sequences:
            found.append(f"{name} reverses the steps but not their mask. Bidirectional keeps both in order")
        elif isinstance(layer, Recurrent | Bidirectional | GlobalAveragePooling):
            return len(place.shape) == len(place.input_shape)
        else:
            return place.shape[:-1] == place.input_shape[:-1]
        return False

    through_all(stack, False)
    return found
