"""A network as an ONNX file."""

from __future__ import annotations

import json
import os
from functools import partial
from pathlib import Path

import numpy as np
from onnx import helper

from ournet.checks.settings import whole_number
from ournet.data.sequences import other_length, with_length
from ournet.engines.trace import Node
from ournet.engines.traces import DATA, VARIABLE
from ournet.layers import Embedding
from ournet.model.architecture import Model
from ournet.model.variables import Variables
from ournet.saving.files import atomic_write
from ournet.saving.onnx import idioms, operations
from ournet.saving.onnx.rows import trace_for_any_rows
from ournet.saving.onnx.writer import Value, Writer

OPSET, IR_VERSION = 17, 8  # those of ONNX 1.12, so that older runtimes read the file too
MAX_BYTES = 2_000_000_000  # of weights; the format holds 2 GiB in all
INPUT, OUTPUT = "input", "output"
MOVES = ("slice", "reshape", "transpose", "broadcast", "pad", "concatenate", "stack")


def write(model: Model, variables: Variables, path: str | os.PathLike[str], steps: int | None) -> None:
    if Path(path).suffix.lower() not in ("", ".onnx"):
        raise ValueError(f"export writes ONNX, so the name must end in .onnx, not {Path(path).name!r}")
    if model.needs_names:
        raise ValueError(
            "Columns picks by name, but the columns have no names yet: set net.columns, or fit first"
        )
    model = _with_steps(model, steps)
    onnx = forward_pass(model, variables, INPUT)
    onnx.nodes[-1].output[0] = OUTPUT
    number_type = helper.np_dtype_to_tensor_dtype(model.dtype)
    x = helper.make_tensor_value_info(INPUT, number_type, ["rows", *model.input_shape])
    y = helper.make_tensor_value_info(OUTPUT, number_type, ["rows", *model.shapes[-1]])
    proto = helper.make_model(
        helper.make_graph(onnx.nodes, "network", [x], [y], onnx.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="ournet",
    )
    names = {"columns": model.columns, "target_columns": model.target_columns}
    helper.set_model_props(proto, {key: json.dumps(value) for key, value in names.items() if value})
    with atomic_write(path) as temporary:
        temporary.write_bytes(proto.SerializeToString())


def _with_steps(model: Model, steps: int | None) -> Model:
    if steps is None:
        if model.written_shape[0] is None:
            raise ValueError(
                "the network takes sequences of any length, but an exported file takes one length: "
                "give it, as in export(path, steps=100)"
            )
        return model
    shape = whole_number("steps", steps), *model.input_shape[1:]
    if shape != model.input_shape and other_length(model, shape) is None:
        raise ValueError(f"steps is for sequences, but the network takes rows of shape {model.input_shape}")
    return with_length(model, shape[0])


def forward_pass(
    model: Model, variables: Variables, source: str, opset: int = OPSET, prefix: str = ""
) -> Writer:
    """Nodes that read the rows from `source`. The last one gives the output."""
    if (size := model.size * model.dtype.itemsize) > MAX_BYTES:
        raise ValueError(f"the weights take {size:,} bytes; the limit for export is {MAX_BYTES:,}")
    graph, output, row_axes = trace_for_any_rows(model, variables)
    onnx, arrays = Writer(source, row_axes, opset, prefix), variables.arrays()
    tables = {(VARIABLE, p.params_at.start) for p in model.single_layers if isinstance(p.layer, Embedding)}

    # From the output back, so that the nodes within an idiom drop out unless something else needs them.
    needed, plan = {output}, {}
    for node in reversed(row_axes):
        if node in needed:
            plan[node] = _looks_up_tokens(node, tables) or idioms.find(onnx, graph, node)
            needed.update((plan[node] or node).inputs)

    values: dict[Node, Value] = {}
    for node, match in reversed(plan.items()):
        inputs = [values[each] for each in (match or node).inputs]
        if node.op == "input":
            values[node] = (
                source if node.detail == (DATA, 0) else np.asarray(arrays[node.detail[1]], node.dtype)
            )
        elif node.op == "constant":
            values[node] = node.detail
        else:
            values[node] = match.write(onnx, *inputs) if match else operations.write(onnx, node, inputs)
    if not onnx.nodes or not isinstance(values[output], str) or onnx.nodes[-1].output[0] != values[output]:
        onnx.add("Identity", values[output])
    return onnx


def _looks_up_tokens(node: Node, tables: set[tuple[str, int]]) -> idioms.Match | None:
    if node.op != "take" or node.inputs[0].op != "input":
        return None
    table, indices = node.inputs
    if table.detail in tables and indices.op == "cast" and _is_data(tokens := indices.inputs[0]):
        return idioms.Match((table, tokens), partial(_look_up, dtype=tokens.dtype, vocabulary=table.shape[0]))
    return None


def _is_data(node: Node) -> bool:
    if node.op in MOVES:
        return all(map(_is_data, node.inputs))
    return node.op == "input" and node.detail == (DATA, 0)


def _look_up(onnx: Writer, table: Value, tokens: Value, dtype: np.dtype, vocabulary: int) -> Value:
    """`Gather` refuses a token that is too large. One that is negative or not whole is made too large."""
    indices = onnx.cast(tokens, np.int64)
    is_token = onnx.add("Equal", onnx.add("Abs", onnx.cast(indices, dtype)), tokens)
    checked = onnx.add("Where", is_token, indices, vocabulary)
    return onnx.add("Gather", table, checked, name=f"tokens_must_be_whole_numbers_from_0_to_{vocabulary - 1}")
