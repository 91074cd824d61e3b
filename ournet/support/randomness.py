"""Random numbers as a hash of seed, step, layer and position.

Nothing has to be stored to resume training, and every engine and thread count draws the same dropout masks.
"""

from typing import Any

import numpy as np

from ournet.support.arrays import Array, primitive

KEY_BITS = 24  # float32 holds a key exactly


def scramble(bits: Any) -> Any:
    """Wellons's `lowbias32` hash of unsigned 32-bit integers."""
    bits = (bits ^ (bits >> 16)) * 0x7FEB352D
    bits = (bits ^ (bits >> 15)) * 0x846CA68B
    return bits ^ (bits >> 16)


def random_bits(key: Any, layer: Any, positions: Any) -> Any:
    """KEY_BITS random bits for each position."""
    return scramble(scramble(scramble(key) + layer) + positions) >> (32 - KEY_BITS)


def step_keys(seed: int, steps: Array) -> Array:
    """One key for each of `steps`."""
    low, high = np.array([[seed % 2**32], [(seed >> 32) % 2**32]], np.uint32)
    return random_bits(low, high, steps.astype(np.uint32))


@primitive
def uniform(like: Array, key: float, layer: int) -> Array:
    """Numbers in [0, 1) with the shape and dtype of `like`."""
    positions = np.arange(like.size, dtype=np.uint32).reshape(like.shape)
    return (
        random_bits(np.array([key], np.uint32), layer % 2**32, positions).astype(like.dtype) * 2.0**-KEY_BITS
    )


def inner_stream(block: int, index: int) -> int:
    """The number of a layer within a block. Within the network, which is −1, it is the layer's index."""
    return ((block + 1) * 0x9E3779B1 + index) % 2**32
