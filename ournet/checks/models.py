"""Refuses models whose parts fit together, but whose training cannot work."""

from ournet.checks.settings import is_built_in
from ournet.layers import Flatten, Reshape, Softmax
from ournet.losses import ClassLoss, Loss
from ournet.model.places import Place


def require_trainable_ending(places: list[Place], ending: list[Place], loss: Loss) -> None:
    if not isinstance(loss, ClassLoss):
        return
    last = type(ending[-1].layer)
    if loss.from_logits:
        if last is loss.activation:
            raise ValueError(
                f"from_logits=True would apply {last.__name__} twice: drop it, or the last layer"
            )
        return
    if last is Softmax and loss.activation is not Softmax and ending[-1].shape[-1] == 1:
        raise ValueError("a Softmax of one output is always 1: end the network with Sigmoid()")
    kinds = (type(place.layer) for place in reversed(places))
    last = next((kind for kind in kinds if kind not in (Flatten, Reshape)), Flatten)
    # On other values the loss would train towards nonsense in silence. A user's own layer is trusted.
    if last not in (loss.activation, Softmax) and is_built_in(last):
        raise ValueError(
            f"{type(loss).__name__} takes probabilities, but the network ends in {last.__name__}: "
            f"end it with {loss.activation.__name__}(), or pass from_logits=True"
        )
