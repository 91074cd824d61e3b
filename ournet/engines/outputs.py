"""What a forward pass can be asked for."""

from typing import NamedTuple

from ournet.model.architecture import Model
from ournet.model.inspection import hidden_output
from ournet.model.variables import Variables
from ournet.step import infer
from ournet.support.arrays import Array


class Output(NamedTuple):
    """The last layer's output, or that of the named `layer`, or what the loss takes."""

    layer: str | None = None
    for_loss: bool = False

    def of(self, model: Model, variables: Variables, x: Array) -> list[Array]:
        """One array. For the loss, a mask follows it if there is one."""
        if self.layer is not None:
            return [hidden_output(model, variables, x, model.output_place(self.layer))]
        output, mask = infer(model.trained_stack if self.for_loss else model.stack, variables, x)
        return [output, mask] if self.for_loss and mask is not None else [output]


LAST, FOR_LOSS = Output(), Output(for_loss=True)
