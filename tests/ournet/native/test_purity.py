"""Python that a trace would miss: it runs on NumPy, is followed, or is refused with nothing changed."""

import logging
import random
from collections import deque
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

import ournet as nn
from ournet import Dense, Network

X = np.random.default_rng(0).standard_normal((12, 3))
Y = X[:, :2]
GLOBAL = [1.0]
CALLS = 0


@pytest.fixture(autouse=True)
def compiling_is_free(monkeypatch):
    monkeypatch.setattr("ournet.engines.estimates.Estimates.compile_seconds", lambda *args: 0)
    yield
    GLOBAL[:] = [1.0]


class Layer(nn.Activation):
    def function(self, x):
        return x * self.factor(x)

    def chain(self, delta, x, y):
        return delta


class Cell(nn.SimpleRNN):
    def step(self, from_x, from_h, state):
        return super().step(from_x * self.factor(from_x), from_h, state)


class Loss(nn.MeanSquaredError):
    def gradient(self, output, target):
        return super().gradient(output, target) * self.factor(output)


class Optimizer(nn.SGD):
    def update(self, param, gradient, slots, rate):
        return param - rate * gradient * self.factor(gradient), ()


class Penalty(nn.L2):
    def gradient(self, param):
        return param * self.factor(param)


# Each kind of part: its class, its settings, and a network's layers and options round it.
KINDS = {
    "layer": (Layer, (), lambda part: ([Dense(2), part], {})),
    "in blocks": (Layer, (), lambda part: ([Dense(2), nn.Residual([nn.Branches([[part], []], "add")])], {})),
    "both ways": (Cell, (1,), lambda part: ([nn.RepeatVector(2), nn.Bidirectional(part)], {})),
    "loss": (Loss, (), lambda part: ([Dense(2)], {"loss": part})),
    "optimizer": (Optimizer, (0.1,), lambda part: ([Dense(2)], {"optimizer": part})),
    "penalty": (Penalty, (), lambda part: ([Dense(2, kernel_regularizer=part)], {})),
}
every_kind = pytest.mark.parametrize("kind", KINDS)


def made(kind, factor, **class_attributes):
    """A part of a new class, `Own`, whose results are scaled by `factor(self, array)`; and its network."""
    base, settings, surroundings = KINDS[kind]
    part = type("Own", (base,), {"factor": factor, "__module__": __name__, **class_attributes})(*settings)
    layers, options = surroundings(part)
    return part, Network(layers, 3, dtype="float64", **options)


def assert_same_weights(first, second):
    for one, other in zip(first.get_weights(), second.get_weights(), strict=True):
        np.testing.assert_allclose(one, other, atol=1e-12)


@every_kind
def test_auto_compiles_only_a_part_whose_own_class_is_declared_pure(kind):
    history = made(kind, lambda self, x: 2)[1].fit(X, Y)
    assert history.engine == "numpy"
    assert "Own" in history.engine_reason and "pure = True" in history.engine_reason
    assert made(kind, lambda self, x: 2, pure=True)[1].fit(X, Y).engine == "native"


def test_a_subclass_does_not_inherit_the_declaration():
    part, _ = made("layer", lambda self, x: 2, pure=True)
    assert Network([Dense(2), type("Child", (type(part),), {})()], 3).fit(X, Y).engine == "numpy"


def running_mean(self, x):
    self.mean = 0.9 * self.mean + 0.1 * x.mean()
    return 1


@every_kind
@pytest.mark.parametrize("pure", [False, True])
def test_a_running_mean_on_self_is_refused_and_auto_runs_it_on_numpy(kind, pure):
    (part, net), (twin_part, twin) = (made(kind, running_mean, mean=0.0, pure=pure) for _ in "ab")
    assert net.fit(X, Y, 4).engine == "numpy"
    twin.fit(X, Y, 4, engine="numpy")
    assert part.mean == twin_part.mean != 0
    with pytest.raises(nn.Untraceable, match=r"Own\.factor: it uses 'mean' to keep state"):
        net.fit(X, Y, 4, engine="native")
    assert isinstance(part.mean, float)
    assert_same_weights(net, twin)
    assert net.fit(X, Y, engine="numpy").steps == 1


@dataclass(slots=True)
class Box:
    value: object = 1.0


def counting(self, x):
    global CALLS
    CALLS += 1


def then_failing(self, x):
    self.kept["last"] = x
    np.sort(x)


@pytest.mark.parametrize(
    ("kept", "effect"),
    [
        ([], lambda self, x: self.kept.append(x)),
        (deque(maxlen=2), lambda self, x: self.kept.append(x)),
        ({}, then_failing),
        (np.zeros(1), lambda self, x: np.add.at(self.kept, 0, 1)),
        (Box(), lambda self, x: setattr(self.kept, "value", x)),
        (SimpleNamespace(), lambda self, x: setattr(self.kept, "value", x)),
        (0, lambda self, x: setattr(type(self), "kept", self.kept + 1)),
        (None, lambda self, x: GLOBAL.append(x)),
        (None, counting),
    ],
)
def test_a_refused_trace_leaves_nothing_behind(kept, effect):
    part, net = made("layer", lambda self, x: effect(self, x) or 1, kept=kept)
    before = repr((part.kept, vars(part), GLOBAL, CALLS))
    with pytest.raises(nn.Untraceable, match="Own"):
        net.predict(X, engine="native")
    assert repr((part.kept, vars(part), GLOBAL, CALLS)) == before


@pytest.mark.parametrize("pure", [False, True])
@pytest.mark.parametrize(
    "source", [np.random, random, np.random.default_rng(), np.random.RandomState(), random.Random()]
)
def test_a_rare_random_choice_is_never_frozen(source, pure):
    _, net = made("layer", lambda self, x: source.random() > 1e-9, pure=pure)
    with pytest.raises(nn.Untraceable, match=r"Own\.factor"):
        net.fit(X, Y, engine="native")
    assert net.position.step == 0
    assert net.fit(X, Y).engine == "numpy"


@every_kind
@pytest.mark.parametrize("predicts", [False, True])
def test_training_follows_an_attribute_that_a_callback_changes(kind, predicts):
    def trained(engine, factor):
        part, net = made(kind, lambda self, x: self.t, t=1.0, pure=True)

        class Change(nn.Callback):
            def on_epoch_end(self, net, history):
                part.t = factor
                if predicts:  # which is then the first to notice the change
                    net.predict(X, engine=engine)

        history = net.fit(X, Y, epochs=3, callbacks=[Change()], validation_data=(X, Y), engine=engine)
        assert history.engine == ("native" if engine == "auto" else engine)
        return [epoch["val_loss"] for epoch in history.epochs]

    expected = trained("numpy", 0.25)
    assert expected != trained("numpy", 1.0)
    for engine in ("auto", "native"):
        np.testing.assert_allclose(trained(engine, 0.25), expected, 1e-12)


@pytest.mark.parametrize(
    ("first", "read", "change"),
    [
        (1.0, lambda self, x: self.t, lambda part: setattr(part, "t", 3.0)),
        (1.0, lambda self, x: self.t, lambda part: setattr(type(part), "t", 3.0)),
        ({"a": [1.0]}, lambda self, x: self.t["a"][0], lambda part: part.t["a"].insert(0, 3.0)),
        (deque([1.0]), lambda self, x: self.t[-1], lambda part: part.t.append(3.0)),
        (Box(), lambda self, x: self.t.value, lambda part: setattr(part.t, "value", 3.0)),
        (np.sign, lambda self, x: self.t(1.0), lambda part: setattr(part, "t", partial(np.multiply, 3))),
        (partial(abs, 1), lambda self, x: self.t(), lambda part: setattr(part, "t", partial(abs, 3))),
        (None, lambda self, x: self.learning_rate, lambda part: setattr(part, "learning_rate", 3)),
        (None, lambda self, x: 1, lambda part: setattr(type(part), "factor", lambda self, x: 3)),
        (None, lambda self, x: GLOBAL[0], lambda part: GLOBAL.insert(0, 3.0)),
    ],
)
def test_one_row_and_many_follow_a_change_after_many_predictions(first, read, change):
    part, net = made("layer", read, t=first, learning_rate=1, pure=True)
    before = [net.predict(X[:rows], engine="native") for rows in (1, 1, 1, 2)][-1]
    change(part)
    for rows, engine in ((1, "auto"), (1, "native"), (2, "native"), (2, "numpy")):
        np.testing.assert_allclose(net.predict(X[:rows], engine=engine), 3 * before[:rows])


@pytest.mark.parametrize("pure", [False, True])
@pytest.mark.parametrize("held_out_steps", [4, 3])
def test_a_second_fit_trains_and_validates_with_a_changed_global(pure, held_out_steps):
    x, y = np.stack([X] * 4, axis=1), Y

    def scores(engine):
        part, _ = made("layer", lambda self, x: GLOBAL[0], pure=pure)
        net = Network([Dense(2), part, nn.GlobalAveragePooling1D()], (None, 3), dtype="float64")
        for GLOBAL[0] in (1.0, 3.0):
            history = net.fit(x, y, validation_data=(x[:, :held_out_steps], y), engine=engine)
        return history.epochs[0]["loss"], history.epochs[0]["val_loss"]

    np.testing.assert_allclose(scores("native"), scores("numpy"), 1e-12)


def test_what_only_sets_a_part_up_may_change_without_a_new_trace():
    rng = np.random.default_rng(0)
    _, net = made("layer", lambda self, x: 1, pure=True, parameters=lambda self, shape: rng and ())
    net.predict(X, engine="native")
    rng.random()
    assert not net.engines.is_stale()


@every_kind
def test_single_steps_follow_a_changed_attribute(kind):
    (part, net), (twin_part, twin) = (made(kind, lambda self, x: self.t, t=1.0, pure=True) for _ in "ab")
    for t in (1.0, 1.0, 1.0, 0.5, 0.5):
        part.t = twin_part.t = t
        net.train_on_batch(X, Y, engine="native")
        twin.train_on_batch(X, Y, engine="numpy")
    assert_same_weights(net, twin)


def test_a_fit_ends_even_if_every_validation_changes_the_part():
    def forward(self, x, params, mode):
        if not mode.training:
            self.validations += 1
        return x, (x, x)

    part, net = made("layer", None, forward=forward, validations=0, pure=True)
    assert net.fit(X, Y, epochs=2, validation_data=(X, Y)).steps == 2
    assert part.validations >= 2


def test_a_part_may_log_and_hold_its_network_and_is_traced_once(caplog):
    part, net = made("layer", lambda self, x: self.log.warning("traced") or 1, pure=True)
    part.log, part.net, part.itself = logging.getLogger("own"), net, part
    for _ in range(3):
        net.predict(X, engine="native")
        counted = len(caplog.records)
    net.predict(X, engine="native")
    assert len(caplog.records) == counted > 0


@every_kind
def test_what_cannot_be_traced_is_named_by_part_and_method(kind):
    def factor(self, x):
        return np.median(x)

    _, net = made(kind, factor, pure=True)
    with pytest.raises(nn.Untraceable, match=r"Own\.factor: it uses np\.median"):
        net.fit(X, Y, engine="native")
    assert "np.median" in net.fit(X, Y).engine_reason
