"""Ways to limit gradients before an optimizer uses them."""

import numpy as np

from ournet.support.arrays import Array


def clip_by_norm(gradients: list[Array], limit: float) -> list[Array]:
    """Shrink the gradients by one factor, so that their joint L2 norm is at most `limit`."""
    norm = np.sqrt(sum(np.square(gradient).sum() for gradient in gradients))
    factor = limit / np.maximum(norm, limit)
    return [gradient * factor for gradient in gradients]


def unit_columns(gradient: Array) -> Array:
    """Li and Singh's stabiliser: divide each column of a kernel's gradient by its L2 norm.

    A column is all that feeds one output. A zero column stays zero, and a bias is left alone.
    """
    if gradient.ndim < 2:
        return gradient
    norms = np.sqrt(np.square(gradient).sum(axis=tuple(range(gradient.ndim - 1))))
    return gradient / np.where(norms > 0, norms, 1)
