"""What the tracer records, and what it refuses."""

import numpy as np
import pytest

import ournet as nn
from ournet.engines.errors import Untraceable
from ournet.engines.outputs import LAST
from ournet.engines.trace import Graph, Symbol
from ournet.engines.traces import DATA, trace_forward, trace_step
from ournet.scoring import Batch
from ournet.step import Coefficients, train_step
from tests.cases import CASES
from tests.ournet.trace import interpreter


@pytest.fixture
def x():
    return Symbol.input(Graph(), "x", (4, 3), np.float32)


def operations(symbol):
    return [node.op for node in symbol.graph.needed_for([symbol.node])]


def test_a_dense_layer_by_hand():
    net = nn.Network([nn.Dense(2, "relu")], 3)
    graph, results = trace_forward(net.model, net.variables, 5, LAST)
    assert graph.lines(results) == [
        "%0 = input(('variable', 0))  # float32 (3, 2)",
        "%1 = input(('variable', 1))  # float32 (2,)",
        "%2 = input(('data', 0))  # float32 (5, 3)",
        "%3 = matmul(%2, %0)  # float32 (5, 2)",
        "%4 = add(%3, %1)  # float32 (5, 2)",
        "%5 = constant(0.0)  # float32 ()",
        "%6 = maximum(%4, %5)  # float32 (5, 2)",
    ]


@pytest.mark.parametrize(
    "name", ["Adam", "Conv2D-same", "Residual-dropout", "Embedding", "masked-transformer", "LSTM"]
)
def test_the_graph_of_a_step_is_the_step(name):
    net, (x, y) = CASES[name].network(), CASES[name].data(4)
    batch = nn.network.read_data(net.model, x, y).batch(slice(None))
    arrays, now = [each for each in batch if each is not None], Coefficients(0.1, 0.05, 77.0)
    graph, results = trace_step(net.model, net.variables, [each.shape for each in arrays])
    groups = {"variable": net.variables.arrays(), DATA: arrays, "coefficient": now}
    inputs = {(kind, at): each for kind, group in groups.items() for at, each in enumerate(group)}
    loss, _, output, *updated = interpreter.run(graph, results, inputs)
    step = train_step(net.model, net.variables, Batch(*arrays), now)
    for found, expected in zip(
        [loss, output, *updated], [step.loss, step.output, *step.variables.arrays()], strict=True
    ):
        np.testing.assert_allclose(found, expected, atol=1e-13)


def test_the_same_operation_is_one_node_and_unused_ones_drop_out(x):
    np.exp(x)
    assert (np.tanh(x) * 2).node is (np.tanh(x) * 2.0).node
    assert operations(np.tanh(x) + np.tanh(x)) == ["input", "tanh", "add"]


def test_constants_that_only_compare_equal_stay_apart(x):
    assert (x * 0.0).node is not (x * -0.0).node
    assert np.pad(x, 1, constant_values=0.0).node is not np.pad(x, 1, constant_values=-0.0).node
    assert np.pad(x, 1, constant_values=np.nan).node is np.pad(x, 1, constant_values=float("nan")).node


def test_a_constant_is_copied_and_one_of_a_single_value_is_a_broadcast(x):
    steps = np.arange(3, dtype=np.float32)
    total = x + steps
    steps[:] = 9
    assert total.node.inputs[1].detail.tolist() == [0, 1, 2]
    assert operations(x + np.ones((4, 3), np.float32)) == ["input", "constant", "broadcast", "add"]


def test_a_slice_records_a_place_on_each_axis(x):
    assert x[::-2, -1].node.detail == (range(3, -1, -2), 2)
    assert [each.node.detail[1] for each in np.split(x, 3, axis=1)] == [range(1), range(1, 2), range(2, 3)]


def test_a_python_float_gives_way_and_a_numpy_one_does_not(x):
    rate = Symbol.input(x.graph, "rate", (), float)
    assert (x * (rate / 2)).dtype == (x * 0.5).dtype == np.float32
    assert (x * np.float64(0.5)).dtype == np.float64
    assert operations(np.exp(x.astype(np.float64))) == ["input", "cast", "exp"]


def test_a_change_in_place_reaches_other_names_for_the_array(x):
    first = second = x * 2
    first += np.ones(3)
    assert second.node is first.node
    assert (second.dtype, operations(second)[-2:]) == (np.float32, ["add", "cast"])


@pytest.mark.parametrize("view", [lambda x: x[1:], np.transpose, np.ravel, lambda x: np.einsum("ij->ji", x)])
def test_a_change_in_place_that_a_view_would_see_is_refused(view, x):
    whole = x * 2
    part = view(whole)
    for array in (x, whole, part):
        with pytest.raises(Untraceable, match="in place"):
            array += 1


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: x if x.sum() > 0 else -x, "an `if`"),
        (np.asarray, "conversion"),
        (lambda x: float(x[0, 0]), "conversion"),
        (lambda x: x.__setitem__(0, 1), "assignment"),
        (lambda x: np.exp(x, out=x), "in place"),
        (lambda x: np.sum(x, where=x > 0), "with these arguments"),
        (np.sort, r"np\.sort"),
        (lambda x: x.tolist(), r"ndarray\.tolist"),
        (lambda x: x[x > 0], "indexing"),
        (lambda x: x[[0, 1], [1, 2]], "indexing"),
        (lambda x: x[:0], "empty"),
        (lambda x: x.astype(np.float16), "float16"),
        (lambda x: x**x, r"np\.power"),
        (lambda x: np.einsum("ii", x[1:]), "diagonal"),
        (lambda x: np.linalg.norm(x, 2), "norm"),
        (lambda x: x + Symbol.input(Graph(), "old", (3,), np.float32), "earlier call"),
    ],
)
def test_what_cannot_be_traced_is_named(function, cause, x):
    with pytest.raises(Untraceable, match=cause):
        function(x)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + x.T,
        lambda x: x @ x,
        lambda x: x.reshape(5),
        lambda x: x[4],
        lambda x: np.stack([x, x.T]),
    ],
)
def test_a_mistake_in_shapes_is_numpys_kind_of_error(function, x):
    with pytest.raises((ValueError, IndexError)) as expected:
        function(np.ones((4, 3)))
    with pytest.raises(expected.type):
        function(x)
