"""Exported files, as ONNX's checker and ONNX Runtime see them."""

import json
from collections import Counter
from dataclasses import replace

import numpy as np
import onnx
import pytest

import ournet as nn
from ournet import Dense, Network
from ournet.engines.errors import Untraceable
from ournet.layers.recurrent import Recurrent
from ournet.saving.onnx import export, rows
from tests.cases import CASES, Case, hidden, sequence, text

runtime = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("ignore:.*padding will change the result")
TOLERANCE = {"float32": 1e-5, "float64": 1e-12}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def served(net, path, **options):
    net.export(path, **options)
    onnx.checker.check_model(path, full_check=True)
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = runtime.InferenceSession(path, options)
    return lambda x: session.run(["output"], {"input": np.asarray(x, net.dtype)})[0]


def assert_same_predictions(case, path, dtype="float32"):
    net = case.network(dtype)
    predict = served(net, path)
    for count in (1, 2, 70):
        x, _ = case.data(count)
        expected = net.predict(x, engine="numpy")
        np.testing.assert_allclose(predict(x), expected, rtol=0, atol=TOLERANCE[dtype], strict=True)


def operators(path):
    return Counter(node.op_type for node in onnx.load(path).graph.node)


class Function(nn.Layer):
    def __init__(self, function):
        self.function = function

    def forward(self, x, params, mode):
        return self.function(x), None


class Gate(nn.Layer):
    def parameters(self, input_shape):
        return (nn.Parameter(input_shape * 2, "glorot_uniform"),)

    def forward(self, x, params, mode):
        return x / (1 + np.exp(-x @ params[0])), None


class LeakyCell(Recurrent):
    gates = 1

    def step(self, from_x, from_h, state):
        return (0.75 * state[0] + 0.25 * np.tanh(from_x + from_h),), None


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.layers != Case.layers])
def test_every_built_in_layer(name, dtype, path):
    assert_same_predictions(CASES[name], path, dtype)


def test_a_long_padded_lstm(path):
    assert_same_predictions(replace(text(nn.LSTM(16)), input_shape=(60,)), path)


def test_the_transformer_of_names(path):
    block = [
        nn.Residual([nn.LayerNormalization(), nn.MultiHeadAttention(4, 16, use_causal_mask=True)]),
        nn.Residual([nn.LayerNormalization(), Dense(256, "gelu"), Dense(64)]),
    ]
    ending = nn.LayerNormalization(), Dense(27, use_bias=False)
    assert_same_predictions(
        Case((nn.Embedding(27, 64), nn.PositionEmbedding(), *block * 4, *ending), (16,), tokens=27), path
    )
    found = operators(path)
    assert (found["LayerNormalization"], found["Softmax"], found["Erf"], found["Exp"]) == (9, 4, 4, 0)


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("case", [hidden(Gate()), sequence(LeakyCell(3)), text(LeakyCell(3))])
def test_a_users_layer_and_cell(case, dtype, path):
    assert_same_predictions(case, path, dtype)


@pytest.mark.parametrize("size", [rows.ROWS, rows.OTHER_ROWS])
def test_a_size_that_equals_a_traced_number_of_rows(size, path):
    assert_same_predictions(
        Case((nn.GRU(size, return_sequences=True), nn.Flatten()), (size // 9, size)), path
    )


def test_a_network_for_any_length_is_exported_for_one(path):
    net, x = (
        Network([nn.Embedding(7, 4, mask_zero=True), nn.GRU(3)], (None,)),
        [[1, 5, 2, 0, 0], [6, 1, 2, 3, 4]],
    )
    with pytest.raises(ValueError, match="steps=100"):
        net.export(path)
    predict = served(net, path, steps=5)
    np.testing.assert_allclose(
        predict(x), np.vstack([net.predict([x[0][:3]]), net.predict(x[1:])]), atol=1e-6
    )
    with pytest.raises(ValueError, match="steps is for sequences"):
        Network([Dense(1)], 3).export(path, steps=5)


def test_columns_that_are_picked_by_name_need_their_names(path):
    with pytest.raises(ValueError, match="no names yet"):
        Network([nn.Columns(["age"]), Dense(1)], 3).export(path)


def test_a_network_that_changes_nothing(path):
    assert_same_predictions(Case((nn.Dropout(0.5),)), path)


def test_common_layers_become_their_own_operators(path):
    Network([Dense(4, "relu"), Dense(4, "sigmoid"), nn.Dropout(0.5), Dense(3, "softmax")], 5).export(path)
    assert operators(path) == {"MatMul": 3, "Add": 3, "Relu": 1, "Sigmoid": 1, "Softmax": 1}
    for layer, shape in (
        (nn.Conv1D(2, 3, 2), (9, 1)),
        (nn.Conv2D(2, 1), (5, 6, 3)),
        (nn.Conv2D(2, 3), (5, 6, 1)),
    ):
        assert_same_predictions(Case((layer,), shape), path)
        assert operators(path)["MatMul"] == 0 or layer.kernel_size == (1, 1)


def test_pooling_becomes_one_operator(path):
    assert_same_predictions(CASES["MaxPooling2D"], path)
    assert [operators(path)[name] for name in ("Conv", "MaxPool", "Max", "Slice")] == [1, 2, 0, 0]


@pytest.mark.parametrize("token", [7, -1, -7, 2.5, -0.5, 1e30, np.nan, np.inf])
@pytest.mark.parametrize("name", ["masked-LSTM", "Columns-embedded"])
def test_a_token_outside_the_vocabulary_is_an_error(name, token, path):
    predict, (x, _) = served(CASES[name].network("float32"), path), CASES[name].data(3)
    x[2, 1] = token
    with pytest.raises(Exception, match="tokens_must_be_whole_numbers_from_0_to_"):
        predict(x)


def test_column_names_are_metadata(path):
    names = ["größe", 'a,"b"']
    net = Network([Dense(1)], 2, columns=names)
    net.export(path)
    assert json.loads(runtime.InferenceSession(path).get_modelmeta().custom_metadata_map["columns"]) == names


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x - x.mean(axis=0),
        lambda x: x - x[0],
        lambda x: x[::-1],
        lambda x: x if len(x) > 1 else x * 2,
        lambda x: np.stack([row * 2 for row in x]),
        lambda x: x + np.arange(len(x), dtype=x.dtype)[:, None],
        lambda x: x * 2 if len(x) > 100 else x * 3,
        lambda x: np.pad(x[1:], ((1, 0), (0, 0))),
        lambda x: np.pad(x[:, 1:], ((0, 0), (1, 0)), constant_values=len(x)),
    ],
)
def test_code_that_depends_on_the_number_of_rows_is_refused(function, path):
    with pytest.raises(Untraceable, match=r"cannot export Function: .* number of rows"):
        Network([Dense(3), Function(function)], 3).export(path)


def test_a_failure_names_its_cause_and_keeps_the_old_file(path):
    path.write_text("old")
    with pytest.raises(Untraceable, match=r"cannot export Function\.forward: it uses np\.sort"):
        Network([Function(np.sort)], 3).export(path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]
    with pytest.raises(ValueError, match=r"must end in \.onnx"):
        Network([Dense(1)], 3).export(path.with_suffix(".keras"))


def test_the_limits(path, monkeypatch):
    monkeypatch.setattr(export, "MAX_BYTES", 1000)
    monkeypatch.setattr(rows, "MAX_OPERATIONS", 100)
    with pytest.raises(ValueError, match="take 1,200 bytes; the limit for export is 1,000"):
        Network([Dense(100)], 2).export(path)
    with pytest.raises(ValueError, match=r"operations.* the limit for export is 100"):
        Network([nn.LSTM(1)], (9, 1)).export(path)
