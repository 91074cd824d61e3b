"""Users' own code on the native engine: it gives NumPy's result, or an error that names the cause."""

import numpy as np
import pytest

import ournet as nn
from ournet import Dense, Network
from tests.cases import Case
from tests.ournet.native.agreement import assert_engines_agree


class Apply(nn.Activation):
    pure = True

    def __init__(self, function):
        self.apply = function

    def function(self, x):
        return self.apply(x)

    def chain(self, delta, x, y):
        return delta


def predict(function, x, engine, dtype="float64"):
    with np.errstate(all="ignore"):
        return Network([Apply(function)], x.shape[1], dtype=dtype).predict(x, engine=engine)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("function", [np.exp, np.expm1, np.log, np.log1p, np.tanh, np.sqrt, np.sign])
def test_functions_are_right_to_a_few_last_places(function, dtype):
    sizes = np.concatenate([np.logspace(-30, 30, 1000), np.linspace(0, 80, 1000), [1, 1000]])
    x = np.concatenate([sizes, -sizes]).reshape(-1, 4).astype(dtype)
    with np.errstate(all="ignore"):
        expected = function(x.astype(np.longdouble)).astype(dtype)
    limits = np.finfo(dtype)
    np.testing.assert_allclose(predict(function, x, "native", dtype), expected, 4 * limits.eps, limits.tiny)


@pytest.mark.parametrize(
    "function",
    [np.exp, np.expm1, np.log, np.log1p, np.tanh, np.sign, nn.ReLU().function, nn.Sigmoid().function,
     nn.Softmax().function, lambda x: np.minimum(np.ones_like(x), x), lambda x: np.clip(x, -1, 1)],
)  # fmt: skip
def test_nan_and_infinity_come_through_as_in_numpy(function):
    x = np.array([[0.0, 0, 0], [1, 1, 1], [-1, 1, -1]])
    native, reference = (
        predict(lambda x: function(x / (x * 0)), x, engine) for engine in ("native", "numpy")
    )
    assert np.isnan(reference[0]).all()
    np.testing.assert_allclose(native, reference)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x - x.mean(-1, keepdims=True)) / x.std(axis=-1, keepdims=True),
        lambda x: x - x.min(axis=1)[:, None],
        lambda x: x**3 + (x * x + 1) ** -1.5 + x**0,
        lambda x: ((x > 0) & ~(x > 1) | (x < -1)) * x + ((x > 0) * (x < 2) + (x > 1)),
        lambda x: np.logaddexp(x, 0) * np.arange(21),
        lambda x: x[:, ::-1] - x.max(axis=0) * np.ones(x.shape),
        lambda x: np.dot(x, np.tri(21)) + np.zeros_like(x),
        lambda x: (
            np.where(x.reshape(-1, 3, 7).argmax(-1) > 2, 1.0, x[:, :].reshape(-1, 3, 7).sum(-1))
            @ np.ones((3, 21))
        ),
    ],
)
def test_numpy_idioms(function):
    x = np.random.default_rng(0).standard_normal((9, 21))
    np.testing.assert_allclose(predict(function, x, "native"), predict(function, x, "numpy"), 1e-12, 1e-12)


def in_place(x):
    x[:, :1] += 1
    return x


def adding_to_zeros(x):
    total = np.zeros(x.shape)
    total += x
    return total


def filling_zeros(x):
    y = np.zeros(x.shape)
    y[:, 0] = x[:, 0]
    return y


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (np.sin, "np.sin"),
        (lambda x: np.sort(x, axis=1), "np.sort"),
        (lambda x: x if x.sum() > 0 else -x, "`if`"),
        (np.asarray, "conversion"),
        (lambda x: x.argsort(axis=1) * 1.0, "argsort"),
        (in_place, "in place"),
        (adding_to_zeros, "a = a \\+ b"),
        (filling_zeros, "np.stack"),
    ],
)
def test_what_cannot_be_traced_is_named_and_auto_falls_back(monkeypatch, function, cause):
    case = Case((Dense(4), Apply(function), Dense(3)))
    x, y = case.data(16)
    with pytest.raises(nn.Untraceable, match=f"Apply.function.*{cause}"):
        case.network().fit(x, y, engine="native")
    monkeypatch.setattr("ournet.engines.estimates.Estimates.compile_seconds", lambda *args: 0)
    assert case.network().fit(x, y).engine == "numpy"


def test_randomness_that_a_trace_would_freeze_is_refused():
    rng = np.random.default_rng(0)
    case = Case((Dense(4), Apply(lambda x: x * rng.random(4)), Dense(3)))
    net = case.network()
    with pytest.raises(nn.Untraceable, match=r"Apply.*'rng'"):
        net.fit(*case.data(16), engine="native")
    assert net.position.step == 0


class Swap(nn.Layer):
    """Each of its two states becomes the other, so neither may be overwritten before it is read."""

    def state(self, input_shape):
        return nn.Parameter(input_shape, "ones"), nn.Parameter(input_shape, "zeros")

    def forward(self, x, params, mode):
        return x + mode.state[0], None

    def backward(self, delta, params, saved):
        return delta

    def next_state(self, state, saved):
        return state[::-1]


class Mixing(nn.Optimizer):
    """Each new row of a square kernel depends on all its old rows."""

    def update(self, param, gradient, slots, rate):
        is_square = param.ndim == 2 and param.shape[0] == param.shape[1]
        return param - rate * (gradient + param @ param if is_square else gradient), ()


def test_variables_are_overwritten_only_after_their_last_use():
    case = Case((Dense(64), Swap(), Dense(64), Dense(3)), optimizer=Mixing(0.01))
    assert_engines_agree(case, *case.data(32), batch_size=8, steps=5, threads=2)


def test_float64_from_a_users_layer_does_not_spread_to_the_weights():
    case = Case((Dense(4), Apply(lambda x: x * ((x > 0) / 0.8)), Dense(3)))
    for engine in ("numpy", "native"):
        net = case.network("float32")
        net.fit(*case.data(16), engine=engine)
        assert {array.dtype.name for array in net.get_weights()} == {"float32"}


class Keeps(nn.Layer):
    """Its gradient and its next state both depend on its parameter alone."""

    def __init__(self, function):
        self.function = function

    def parameters(self, input_shape):
        return (nn.Parameter((64, 33), "uniform"),)

    def state(self, input_shape):
        return (nn.Parameter(self.function(*np.ones((2, 64, 33))).shape),)

    def forward(self, x, params, mode):
        return x, np.tanh(params[0])

    def gradients(self, delta, params, saved):
        return (saved,)

    def next_state(self, state, saved):
        return (self.function(saved, np.ones(saved.shape)),)


@pytest.mark.parametrize(
    "function",
    [lambda a, b: np.concatenate([a, b], axis=1), lambda a, b: (padded := np.pad(a, 1)).T @ padded],
)
def test_an_array_may_be_joined_from_pieces_that_threads_share_and_that_they_repeat(function):
    case = Case((Keeps(function),), (3,))
    assert_engines_agree(case, *case.data(16), steps=2, threads=3)


@pytest.mark.parametrize("engine", ["numpy", "native"])
def test_an_output_of_truth_values_is_scored_as_numbers(engine):
    net = Network([Apply(lambda x: x > 0)], 1, nn.BinaryCrossEntropy())
    assert net.evaluate([[1], [-1], [2], [3]], [1, 0, 0, 1], engine=engine)["accuracy"] == 0.75
