"""What `fit` offers beside the arithmetic, on both engines."""

import io
import operator
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import ournet as nn
from ournet.data.batches import epoch_order
from tests.ournet.small import BATCH, classes, classifier, regressor, same_weights, values


class AtEpochEnd(nn.Callback):
    def __init__(self, action):
        self.action = action

    def on_epoch_end(self, net, history):
        self.action(net, history)


def test_it_learns(engine):
    net = classifier()
    history = net.fit(*classes(400), BATCH, 20, engine=engine)
    assert history.engine == engine and history.loss.shape == history.accuracy.shape == (500,)
    assert net.evaluate(*classes(400, seed=1))["accuracy"] > 0.93


def test_shuffling_takes_a_new_order_each_epoch(engine):
    (x, y), shuffled, by_hand = classes(), classifier(), classifier()
    shuffled.fit(x, y, BATCH, 2, engine=engine)
    orders = [epoch_order(0, epoch, len(x)) for epoch in range(2)]
    assert not np.array_equal(*orders)
    for order in orders:
        by_hand.fit(x[order], y[order], BATCH, shuffle=False, engine=engine)
    assert same_weights(shuffled, by_hand)


@pytest.mark.parametrize(("unit", "parts"), [("steps", (4, 1, 6)), ("epochs", (2, 3))])
def test_a_second_fit_continues_the_first(engine, unit, parts):
    optimizer = nn.Adam(nn.ExponentialDecay(0.01, 5, 0.5))
    whole, in_parts = classifier(optimizer), classifier(optimizer)
    expected = whole.fit(*classes(), BATCH, engine=engine, **{unit: sum(parts)}).loss
    losses = [in_parts.fit(*classes(), BATCH, engine=engine, **{unit: part}).loss for part in parts]
    np.testing.assert_array_equal(np.concatenate(losses), expected)
    assert same_weights(whole, in_parts)


def test_validation_is_scored_after_each_epoch_and_changes_no_weight(engine):
    net, plain, held_out, seen = classifier(), classifier(), classes(25, seed=1), []
    watch = AtEpochEnd(lambda net, _: seen.append(net.evaluate(*held_out, engine="numpy")))
    history = net.fit(*classes(), BATCH, 3, validation_data=held_out, callbacks=[watch], engine=engine)
    plain.fit(*classes(), BATCH, 3, engine=engine)
    for name in ("loss", "accuracy"):
        expected = [scores[name] for scores in seen]
        assert [epoch[f"val_{name}"] for epoch in history.epochs] == pytest.approx(expected, rel=1e-5)
    assert len(seen) == 3 and same_weights(net, plain)


@pytest.mark.parametrize(("monitor", "best"), [("val_loss", np.argmin), ("val_accuracy", np.argmax)])
def test_early_stopping_restores_the_best_epoch(engine, monitor, best):
    x, y = classes()
    held_out = x, np.where(np.arange(40) % 2, y, (y + 1) % 3)  # half wrong, so confidence comes to hurt
    net, stop = classifier(), nn.EarlyStopping(monitor, patience=3)
    history = net.fit(x, y, BATCH, 200, validation_data=held_out, callbacks=[stop], engine=engine)
    curve = history.to_frame()[monitor].to_numpy()
    assert len(curve) == best(curve) + 1 + 3 and stop.best_epoch == best(curve) + 1
    assert net.evaluate(*held_out)[monitor[4:]] == pytest.approx(curve[best(curve)], rel=1e-5)


def test_early_stopping_without_validation_says_what_to_add():
    with pytest.raises(ValueError, match="validation_data or validation_split"):
        classifier().fit(*classes(), callbacks=[nn.EarlyStopping()])


def test_a_row_of_weight_zero_teaches_nothing(engine):
    x, y = classes()
    weights, first, second = (np.arange(40) % 2).astype(float), classifier(), classifier()
    first.fit(x, y, BATCH, 2, sample_weight=weights, engine=engine)
    second.fit(x, np.where(weights, y, (y + 1) % 3), BATCH, 2, sample_weight=weights, engine=engine)
    assert same_weights(first, second) and not same_weights(first, classifier())


def test_class_weights_multiply_sample_weights(engine):
    (x, y), first, second = classes(), classifier(), classifier()
    weights = np.arange(40) / 32
    first.fit(x, y, BATCH, sample_weight=weights, class_weight={1: 4}, engine=engine)
    second.fit(x, y, BATCH, sample_weight=weights * np.where(y == 1, 4, 1), engine=engine)
    assert same_weights(first, second)


def test_callbacks_run_in_order_and_can_stop_training(engine):
    events = []

    class Log(nn.Callback):
        def on_train_begin(self, net, history):
            events.append(("begin", history.steps))

        def on_epoch_end(self, net, history):
            events.append(("epoch", history.steps))
            net.stop_training = len(history.epochs) == 2

        def on_train_end(self, net, history):
            events.append(("end", history.steps))

    classifier().fit(*classes(), BATCH, 9, callbacks=[Log()], engine=engine)
    assert events == [("begin", 0), ("epoch", 3), ("epoch", 6), ("end", 6)]


def test_a_callback_can_replace_the_optimizer(engine):
    net, one_epoch = classifier(), classifier()
    freeze = AtEpochEnd(lambda net, _: setattr(net, "optimizer", nn.SGD(0)))
    assert net.fit(*classes(), BATCH, 3, callbacks=[freeze], engine=engine).steps == 9
    one_epoch.fit(*classes(), BATCH, engine=engine)
    assert same_weights(net, one_epoch)


def test_a_callback_can_set_the_weights(engine):
    net, start = classifier(), classifier().get_weights()
    rewind = AtEpochEnd(lambda net, _: net.set_weights(start))
    loss = net.fit(*classes(), BATCH, 2, shuffle=False, callbacks=[rewind], engine=engine).loss
    np.testing.assert_array_equal(loss[:3], loss[3:])


@pytest.mark.parametrize("place", ["terminal", "notebook", "pipe"])
def test_the_progress_bar_shows_where_somebody_is_watching(engine, place, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: place == "terminal"
    monkeypatch.setattr(sys, "stderr", stream)
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
    classifier().fit(*classes(), BATCH, 2, engine=engine, verbose=False)
    assert stream.getvalue() == ""
    classifier().fit(*classes(), BATCH, 2, engine=engine)
    shown = stream.getvalue()
    assert shown == "" if place == "pipe" else "6/6" in shown and "loss=" in shown


def test_summary(capsys):
    classifier().summary()
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert rows[2:7] == [
        ["Dense", "dense", "(8,)", "40"],
        ["ReLU", "relu", "(8,)", "0"],
        ["Dense", "dense_1", "(3,)", "27"],
        ["Softmax", "softmax", "(3,)", "0"],
        ["Total", "67"],
    ]


def test_history_as_frames_and_a_figure(engine):
    history = classifier().fit(*classes(), BATCH, 4, validation_data=classes(25, 1), engine=engine)
    epochs, steps = history.to_frame(), history.to_frame("step")
    assert list(epochs) == ["step", "loss", "accuracy", "val_loss", "val_accuracy"]
    assert list(epochs.index) == [1, 2, 3, 4] and list(epochs["step"]) == [3, 6, 9, 12]
    np.testing.assert_array_equal(steps["loss"], history.loss)
    figure = history.plot()
    plt.close(figure)
    for name, axes in zip(("loss", "accuracy"), figure.axes, strict=True):
        for line, curve in zip(axes.lines, (steps[name], epochs[name], epochs[f"val_{name}"]), strict=True):
            np.testing.assert_array_equal(line.get_ydata(), curve)


def test_regression_has_no_accuracy():
    net = regressor()
    history = net.fit(*values())
    assert history.accuracy is None and list(history.to_frame()) == ["step", "loss"]
    assert list(net.evaluate(*values())) == ["loss"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epochs": 1, "steps": 1}, "epochs or steps"),
        ({"epochs": 0}, "epochs must"),
        ({"engine": "gpu"}, "'gpu'"),
        ({"threads": 0}, "threads"),
        ({"validation_split": 1}, "validation_split"),
        ({"validation_split": 0.001}, "leaves one side with none"),
        ({"validation_split": 0.5, "validation_data": classes()}, "not both"),
        ({"validation_data": (np.ones((2, 5)), [0, 1])}, r"validation_data: x has shape \(2, 5\)"),
        ({"sample_weight": -np.ones(40)}, "negative"),
        ({"sample_weight": np.ones(39)}, "39"),
        ({"class_weight": {3: 1}}, "class 3"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        classifier().fit(*classes(), **options)


@pytest.mark.parametrize("length", [2, 4])
def test_validation_runs_a_users_code_as_training_does(engine, length):
    factors = [1.0]

    class Scaled(nn.Activation):
        def function(self, x):
            return x * factors[0]

        def chain(self, delta, x, y):
            return delta * factors[0]

    class Change(nn.Callback):
        def on_steps_end(self, net, history):
            factors[0] = 3.0

    net = nn.Network([nn.Dense(1), Scaled(), nn.GlobalAveragePooling1D()], (2, 4), optimizer=nn.SGD(0))
    (x, y), held_out = ((values()[0][:, None].repeat(steps, axis=1), values()[1]) for steps in (2, length))
    for _ in range(2):
        history = net.fit(x, y, 40, 2, validation_data=held_out, callbacks=[Change()], engine=engine)
        for epoch in history.epochs:
            assert epoch["val_loss"] == pytest.approx(epoch["loss"], rel=1e-5)


def test_a_failed_trace_leaves_the_network_as_it_was():
    class Branching(nn.Activation):
        def function(self, x):
            return x if x.sum() > 0 else -x

        def chain(self, delta, x, y):
            return delta

    net, (x, y) = nn.Network([nn.Dense(1), Branching()], 4), values()
    history = net.fit(x, y, BATCH, steps=1)
    before = net.snapshot()
    with pytest.raises(nn.Untraceable):
        net.fit(pd.DataFrame(x, columns=list("abcd")), y, engine="native")
    assert net.history is history and all(map(operator.is_, net.snapshot(), before))
