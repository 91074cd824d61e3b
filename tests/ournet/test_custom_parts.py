"""Slips in users' own parts, and settings that change."""

import numpy as np
import pytest

import ournet as nn
from ournet import Dense, Network
from tests.cases import Case
from tests.ournet.native.agreement import assert_engines_agree

X = np.random.default_rng(0).standard_normal((12, 3))
Y = X[:, :2]


class Scale(nn.Layer):
    def parameters(self, input_shape):
        return (nn.Parameter(input_shape, "ones"),)

    def forward(self, x, params, mode):
        return x * params[0], x

    def backward(self, delta, params, x):
        return delta * params[0]

    def gradients(self, delta, params, x):
        return ((delta * x).sum(axis=0),)


class Times(nn.Activation):
    def __init__(self, factor):
        self.factor = factor

    def function(self, x):
        return x * self.factor

    def chain(self, delta, x, y):
        return delta * self.factor


def network(layer, **options):
    return Network([Dense(2), layer], 3, dtype="float64", **options)


@pytest.mark.parametrize(
    ("method", "slip", "message"),
    [
        ("gradients", lambda delta, params, x: (delta * x,), r"gives shape \(4, 2\), but should give \(2,\)"),
        ("gradients", lambda delta, params, x: (delta * x).sum(axis=0), "must return a tuple"),
        ("forward", lambda x, params, mode: x, "must return a pair"),
        ("forward", lambda x, params, mode: (x[:, :1], x), r"gives shape \(4, 1\)"),
        ("backward", lambda delta, params, x: delta.T, r"gives shape \(2, 4\)"),
    ],
)
def test_a_result_of_the_wrong_form_is_named(engine, method, slip, message):
    layer = type("Slip", (Scale,), {method: staticmethod(slip)})()
    with pytest.raises(ValueError, match=f"Slip.{method} {message}"):
        network(layer).fit(X, Y, batch_size=4, engine=engine)


def test_a_loss_that_averages_the_rows_itself_is_named():
    class Averaged(nn.MeanSquaredError):
        def value(self, output, target):
            return np.square(output - target).mean()

    with pytest.raises(ValueError, match=r"Averaged.value gives shape \(\), but should give \(12,\)"):
        network(Scale(), loss=Averaged()).fit(X, Y)


def test_a_layer_that_works_in_place_cannot_change_the_callers_data():
    class InPlace(nn.Activation):
        def function(self, x):
            x *= 2
            return x

    x = X.copy()
    with pytest.raises(ValueError, match="read-only"):
        Network([InPlace()], 3, dtype="float64").predict(x)
    assert x.flags.writeable
    np.testing.assert_array_equal(x, X)


@pytest.mark.parametrize("rows", [1, 12])
def test_predictions_follow_a_changed_setting(engine, rows):
    net = network(layer := Times(np.ones(2)))
    before = net.predict(X[:rows], engine=engine)
    layer.factor[1] = 3
    np.testing.assert_allclose(net.predict(X[:rows], engine=engine), before * [1, 3])


def test_training_follows_a_setting_that_a_callback_changes(engine):
    class Silence(nn.Callback):
        def on_epoch_end(self, net, history):
            net.layers[-1].factor = 0.0

    history = network(Times(1.0)).fit(X, Y, epochs=2, callbacks=[Silence()], engine=engine)
    assert history.loss[1] == pytest.approx(np.square(Y).mean())


def test_auto_validates_on_numpy_if_only_training_can_be_traced(monkeypatch):
    class Rounded(Scale):
        pure = True

        def forward(self, x, params, mode):
            assert mode.training or isinstance(x, np.ndarray)
            return x if mode.training else np.round(x), x

    monkeypatch.setattr("ournet.engines.estimates.Estimates.compile_seconds", lambda *args: 0)
    net = network(Rounded())
    history = net.fit(X, Y, validation_data=(X, Y))
    assert history.engine == "native"
    assert history.epochs[0]["val_loss"] == net.evaluate(X, Y, engine="numpy")["loss"]


@pytest.mark.parametrize(
    "mix",
    [
        lambda x, mode: x - x.mean(axis=0),
        lambda x, mode: x - x.sum(),
        lambda x, mode: x @ (x.T @ x),
        lambda x, mode: x[::-1],
        lambda x, mode: x / len(x),
        lambda x, mode: x * mode.uniform(x.T).T,
    ],
)
def test_a_layer_that_mixes_rows_is_not_given_padded_batches(mix):
    class Mixing(nn.Layer):
        def forward(self, x, params, mode):
            return mix(x, mode), None

    net = network(Mixing())
    for x in (X, X[:11], X[:1]):
        np.testing.assert_allclose(
            net.predict(x, engine="native"), net.predict(x, engine="numpy"), atol=1e-12
        )


class Gaussian(nn.Loss):
    """The output is a mean and a log-variance, and the target is one number."""

    pure = True

    def value(self, output, target):
        mean, log_variance = output[:, :1], output[:, 1:]
        return ((log_variance + (target - mean) ** 2 * np.exp(-log_variance)) / 2).sum(axis=-1)

    def gradient(self, output, target):
        error, precision = output[:, :1] - target, np.exp(-output[:, 1:])
        return np.concatenate([error * precision, (1 - error**2 * precision) / 2], axis=1)


def test_a_loss_with_targets_of_another_width_compiles():
    nn.check_gradients(Gaussian(), (2,), target_shape=(1,))
    assert_engines_agree(Case((Dense(2),), (3,), Gaussian()), X, Y[:, :1], batch_size=5, epochs=2, threads=2)


class Lookup(nn.Layer):
    def parameters(self, input_shape):
        return (nn.Parameter((5, 1), "glorot_uniform"),)

    def forward(self, x, params, mode):
        return params[0][x.astype(int)][..., 0], x

    def gradients(self, delta, params, x):
        table = np.zeros_like(params[0])
        np.add.at(table, x.astype(int), delta[..., None])
        return (table,)


class LooksUpOnlyBackwards(Lookup):
    def forward(self, x, params, mode):
        return x * 0, x


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
@pytest.mark.parametrize("bad", [5, -6, 2**31, 2**32 + 1, -(2**40), 1e30])
def test_an_index_out_of_bounds_is_an_error_that_changes_nothing(engine, bad):
    good = np.arange(-5.0, 5).repeat(4).reshape(20, 2)
    x = np.where(np.arange(40).reshape(20, 2) == 37, bad, good)
    for layers in ([Lookup()], [LooksUpOnlyBackwards()], [Times(1), nn.Embedding(5, 1), nn.Flatten()]):
        net = Network(layers, 2, dtype="float64")
        before, expected = net.get_weights(), net.predict(good, engine="numpy")
        with pytest.raises(IndexError, match="out of bounds"):
            net.fit(x, good, batch_size=10, engine=engine, threads=2, shuffle=False)
        if type(layers[0]) is not LooksUpOnlyBackwards:
            with pytest.raises(IndexError, match="out of bounds"):
                net.predict(x, engine=engine)
        np.testing.assert_equal(net.get_weights(), before)
        np.testing.assert_array_equal(net.predict(good, engine=engine), expected)


def test_auto_does_not_reuse_code_that_the_native_engine_was_asked_for():
    class KnowsItsEngine(nn.Activation):
        def function(self, x):
            return x * (1 + isinstance(x, np.ndarray))

    net = nn.Network([KnowsItsEngine()], 1)
    ones = np.ones((1, 1))
    assert [net.predict(ones, engine=engine).item() for engine in ("native", "auto")] == [1, 2]
