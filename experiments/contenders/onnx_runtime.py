"""ONNX Runtime, which only predicts: on a graph of its own operators, or on ournet's export."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from experiments.contenders.base import Predict, Progress, Trace, Trainer, Unsupported, no_progress
from ournet import Network
from ournet.engines.threads import allowed_cores

PLAIN = ("ReLU", "Sigmoid", "Tanh", "Softmax", "Flatten")
GATES = {"LSTM": [0, 3, 1, 2], "GRU": [0, 1, 2]}  # ONNX's order, as places in Keras's


class OnnxTrainer(Trainer):
    def train(self, progress: Progress = no_progress) -> Trace:
        raise Unsupported("it only predicts")

    def get_weights(self) -> list[np.ndarray]:
        return self.task.net.get_weights()

    def predict(self, x: np.ndarray) -> np.ndarray:
        return next(iter(self._ways.values()))(x)

    def ways_to_predict(self) -> dict[str, Predict]:
        return dict(self._ways)

    @cached_property
    def _ways(self) -> dict[str, Predict]:
        with tempfile.TemporaryDirectory() as folder:
            self.task.net.export(path := Path(folder, "model.onnx"))
            models = {"exported": path.read_bytes()}
        with suppress(Unsupported):
            models["by hand"] = _Graph(self.task.net).model
        threads = {"one thread": 1, "all threads": allowed_cores()}
        return {f"{a}, {b}": _predictor(models[a], threads[b]) for a in models for b in threads}


def _predictor(model: bytes, threads: int) -> Predict:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    name, outputs = session.get_inputs()[0].name, [session.get_outputs()[0].name]
    return lambda x: session.run(outputs, {name: x})[0]


class _Graph:
    """Each method adds nodes that read `self.last`, the newest value."""

    def __init__(self, net: Network) -> None:
        if net.dtype != np.float32:
            raise Unsupported("its recurrent operators take only float32")
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.last, rank, weights = "x", 1 + len(net.input_shape), iter(net.get_weights())
        layer: Any
        for layer in net.layers:
            kind = type(layer).__name__
            if kind in PLAIN:
                self.add(kind.capitalize())
                rank = 2 if kind == "Flatten" else rank
            elif kind == "Dense" and layer.use_bias and rank == 2:
                self.add("Gemm", next(weights), next(weights))
            elif kind == "Dense" and layer.use_bias:
                self.add("MatMul", next(weights))
                self.add("Add", next(weights))
            elif kind == "ZeroPadding1D":
                self.add("Pad", np.outer(layer.padding, [0, 1, 0]).ravel())
            elif kind == "Conv1D" and layer.use_bias and layer.padding == "valid":
                window = {"strides": layer.strides, "dilations": layer.dilation_rate}
                self.add("Transpose", perm=[0, 2, 1])  # the session cancels those that meet
                self.add("Conv", next(weights).T, next(weights), **window)
                self.add("Transpose", perm=[0, 2, 1])
            elif kind == "Embedding" and not layer.mask_zero:
                self.add("Cast", to=TensorProto.INT32)
                self.add("Gather", next(weights), constants_first=True)
                rank += 1
            elif kind in GATES or (kind == "Bidirectional" and layer.merge_mode == "concat"):
                rank = self.recur(getattr(layer, "layer", layer), 1 if kind in GATES else 2, weights)
            else:
                raise Unsupported(f"the layer {kind}")
        describe = partial(helper.make_tensor_value_info, elem_type=TensorProto.FLOAT)
        ends = [describe("x", shape=["rows", *net.input_shape])], [describe(self.last, shape=None)]
        graph = helper.make_graph(self.nodes, "network", *ends, self.constants)
        opset = [helper.make_opsetid("", 17)]
        self.model = helper.make_model(graph, opset_imports=opset, ir_version=8).SerializeToString()

    def add(
        self, operator: str, *constants: Any, constants_first: bool = False, output: int = 0, **options: Any
    ) -> None:
        names = [f"{operator}{len(self.nodes)}_{place}" for place in range(len(constants))]
        self.constants += map(numpy_helper.from_array, map(np.asarray, constants), names)
        inputs = [*names, self.last] if constants_first else [self.last, *names]
        self.last = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [""] * output + [self.last], **options))

    def recur(self, cell: Any, directions: int, weights: Iterator[np.ndarray]) -> int:
        """Returns the output's rank. The operators put steps first, and give all outputs, then the last."""
        kind = type(cell).__name__
        if kind not in GATES or cell != type(cell)(cell.units, return_sequences=cell.return_sequences):
            raise Unsupported(f"the layer {cell}")

        def gates(weight: np.ndarray) -> np.ndarray:
            return weight.reshape(-1, len(GATES[kind]), cell.units)[:, GATES[kind]].reshape(weight.shape)

        parts = [[gates(next(weights)) for _ in range(3)] for _ in range(directions)]
        kernel, recurrent, bias = map(np.stack, zip(*parts, strict=True))
        bias = bias.reshape(directions, -1) if kind == "GRU" else np.hstack([bias, 0 * bias])
        options = {"hidden_size": cell.units, "direction": ["forward", "bidirectional"][directions - 1]}
        options |= {"linear_before_reset": 1} if kind == "GRU" else {}
        self.add("Transpose", perm=[1, 0, 2])
        self.add(kind, kernel.mT, recurrent.mT, bias, output=1 - cell.return_sequences, **options)
        self.add("Transpose", perm=[2, 0, 1, 3] if cell.return_sequences else [1, 0, 2])
        self.add("Reshape", [0, 0, -1] if cell.return_sequences else [0, -1])
        return 2 + cell.return_sequences
