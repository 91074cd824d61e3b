"""What a forward pass can be asked for."""

from typing import NamedTuple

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

    def of(self, model: Model, variables: Variables, x: Array, y: Array | None = None) -> list[Array]:
        """One array. With targets, `row_scores` follow it. For the loss, any mask comes last."""
        if self.layer is not None:
            return [hidden_output(model, variables, x, model.output_place(self.layer))]
        output, mask = infer(model.trained_stack if self.for_loss else model.stack, variables, x)
        results = [output] if y is None else [output, *scores_of(model, output, y)]
        return [*results, mask] if self.for_loss and mask is not None else results

    def input_shapes(self, model: Model) -> list[Shape]:
        return [model.input_shape] if self.target_shape is None else [model.input_shape, self.target_shape]


LAST, FOR_LOSS = Output(), Output(for_loss=True)


def scores_of(model: Model, output: Array, y: Array) -> list[Array]:
    loss, output = model.trained_loss, output.astype(model.dtype, copy=False)
    return row_scores(loss, output, as_target(loss, y, output))
