"""What the trainer and the predictor both ask about a model."""

import math

import numpy as np

from ournet.engines.estimates import MULTIPLY_COST, VALUE_COST
from ournet.engines.native.target import Target
from ournet.engines.trace import Node
from ournet.layers import Embedding
from ournet.model.architecture import Model


def padding_seconds(target: Target, model: Model) -> float:
    """What a row's forward pass costs beyond the NumPy engine's estimate, since it works in whole vectors."""
    seconds = VALUE_COST * math.prod(model.input_shape) / 3  # loading it
    for place in model.single_layers:
        width = place.shape[-1]
        # A product that is one vector wide waits for its loads, and takes as long as one of two vectors.
        spare = max(target.vectors(width), 2) * target.lanes - width
        inputs = sum(math.prod(each.shape[:-1]) for each in place.declared_params[:1] if len(each.shape) > 1)
        uses = 0 if isinstance(place.layer, Embedding) or width == 1 else math.prod(place.shape[:-1])
        seconds += VALUE_COST * max(target.lanes - width, 0) + MULTIPLY_COST * uses * inputs * spare
    return seconds


def needs_exact_arithmetic(model: Model, nodes: list[Node]) -> bool:
    """Whether denormal numbers must be kept, products rounded before they are added, and no zero skipped.

    The built-in parts are known to do without, unless a setting is itself denormal. A user's may not.
    """
    constants = (node.detail for node in nodes if node.op == "constant" and node.dtype.kind == "f")
    has_denormal = any(
        ((value != 0) & (abs(value) < np.finfo(value.dtype).tiny)).any() for value in constants
    )
    return has_denormal or bool(model.custom_parts)
