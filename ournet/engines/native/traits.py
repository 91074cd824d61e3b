"""What the trainer and the predictor both ask about a model."""

import numpy as np

from ournet.engines.estimates import VALUE_COST
from ournet.engines.native.target import Target
from ournet.engines.trace import Node
from ournet.model.architecture import Model


def padding_seconds(target: Target, model: Model) -> float:
    """What a row's forward pass costs beyond the NumPy engine's estimate, since it works in whole vectors."""
    return VALUE_COST * sum(max(target.lanes - place.shape[-1], 0) for place in model.single_layers)


def needs_exact_arithmetic(model: Model, nodes: list[Node]) -> bool:
    """Whether denormal numbers must be kept, and products rounded before they are added.

    The built-in parts are known to do without, unless a setting is itself denormal. A user's may not.
    """
    constants = (node.detail for node in nodes if node.op == "constant" and node.dtype.kind == "f")
    has_denormal = any(
        ((value != 0) & (abs(value) < np.finfo(value.dtype).tiny)).any() for value in constants
    )
    return has_denormal or bool(model.custom_parts)
