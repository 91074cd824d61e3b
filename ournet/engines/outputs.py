"""What a forward pass can be asked for."""

from typing import Any, NamedTuple

from ournet.model.architecture import Model
from ournet.model.inspection import hidden_output
from ournet.model.variables import Variables
from ournet.scoring import as_target, row_scores
from ournet.step import infer
from ournet.support.arrays import Array, Shape


class Output(NamedTuple):
    """The last layer's output, or that of the named `layer`, or what the loss takes."""

    layer: str | None = None
    for_loss: bool = False
    target_shape: Shape | None = None  # of one row, if the rows are to be scored too

    def of(self, model: Model, variables: Variables, x: Array, y: Any = None) -> list[Array]:
        """One array. For the loss, a mask follows it if there is one, and then any `row_scores`."""
        if self.layer is not None:
            return [hidden_output(model, variables, x, model.output_place(self.layer))]
        output, mask = infer(model.trained_stack if self.for_loss else model.stack, variables, x)
        results = [output, mask] if self.for_loss and mask is not None else [output]
        loss = model.trained_loss
        return results if y is None else results + row_scores(loss, output, as_target(loss, y, output))

    def input_shapes(self, model: Model) -> list[Shape]:
        return [model.input_shape] if self.target_shape is None else [model.input_shape, self.target_shape]


LAST, FOR_LOSS = Output(), Output(for_loss=True)
