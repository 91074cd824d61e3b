"""Metrics against scikit-learn's, and on their way to the history."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics as sk

import ournet as nn
from tests.ournet.small import BATCH, classes, classifier, regressor, same_weights, values

RNG = np.random.default_rng(0)
ROWS = 60
WEIGHTS = pytest.mark.parametrize("weights", [None, RNG.integers(0, 4, ROWS) / 2], ids=["plain", "weighted"])
FOR_CLASSES = ["auc", "precision", "recall"]


def passing_on(width, *last, loss="mse"):
    return nn.Network([nn.Rescaling(1), *last], width, loss, dtype="float64")


def for_classes(y, scores, decisions, weights, average):
    options = {"sample_weight": weights, "average": average, "zero_division": 0}
    return {
        "auc": sk.roc_auc_score(y, scores, sample_weight=weights, multi_class="ovr"),
        "precision": sk.precision_score(y, decisions, **options),
        "recall": sk.recall_score(y, decisions, **options),
    }


def picked(scores, names, prefix=""):
    return {name: scores[prefix + name] for name in names}


@WEIGHTS
@pytest.mark.parametrize("width", [1, 3])
def test_errors(weights, width):
    x, y = RNG.standard_normal((2, ROWS, width)) + 100
    y[:, 2:] = 0.3  # a constant target
    functions = {
        "mae": sk.mean_absolute_error,
        "mse": sk.mean_squared_error,
        "rmse": sk.root_mean_squared_error,
    }
    expected = {name: function(y, x, sample_weight=weights) for name, function in functions.items()}
    each = [sk.r2_score(y[:, at], x[:, at], sample_weight=weights) if at < 2 else 0 for at in range(width)]
    expected["r2"] = np.mean(each)
    found = passing_on(width).evaluate(x, y, sample_weight=weights, metrics=list(expected))
    assert picked(found, expected) == pytest.approx(expected, rel=1e-12)


@WEIGHTS
@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("options", [{}, {"fuse": False}, {"from_logits": True}])
def test_yes_or_no_with_ties(weights, width, options):
    x, y = RNG.integers(-2, 3, (ROWS, width)), RNG.integers(0, 2, (ROWS, width))
    last = [] if "from_logits" in options else [nn.Sigmoid()]
    net = passing_on(width, *last, loss=nn.BinaryCrossEntropy(**options))
    expected = for_classes(y, expit(x), x > 0, weights, "binary" if width == 1 else "macro")
    found = net.evaluate(x, y, sample_weight=weights, metrics=FOR_CLASSES)
    assert picked(found, FOR_CLASSES) == pytest.approx(expected, rel=1e-12)


@WEIGHTS
@pytest.mark.parametrize("width", [2, 4])
@pytest.mark.parametrize("one_hot", [False, True])
def test_classes_with_ties(weights, width, one_hot):
    x, y = RNG.standard_normal((8, width))[RNG.integers(0, 8, ROWS)], RNG.integers(0, width, ROWS)
    net, scores = passing_on(width, nn.Softmax(), loss=nn.CrossEntropy()), softmax(x, axis=1)
    scores, average = (scores[:, 1], "binary") if width == 2 else (scores, "macro")
    found = net.evaluate(x, np.eye(width)[y] if one_hot else y, sample_weight=weights, metrics=FOR_CLASSES)
    assert picked(found, FOR_CLASSES) == pytest.approx(for_classes(y, scores, x.argmax(1), weights, average))


def test_one_class_has_no_auc():
    with pytest.warns(UserWarning, match="one class"):
        assert np.isnan(passing_on(1).evaluate([0.2, 0.7], [1, 1], metrics=["auc"])["auc"])


@WEIGHTS
def test_functions(weights):
    def top(targets, outputs):
        return outputs.argmax(axis=1) == targets  # a value for each row

    net, (x, y) = classifier(), classes(ROWS)
    found = net.evaluate(x, y, sample_weight=weights, metrics=[top, sk.log_loss, lambda y, _: len(y)])
    outputs = net.predict(x)
    assert found["top"] == pytest.approx(sk.accuracy_score(y, outputs.argmax(1), sample_weight=weights))
    assert found["log_loss"] == pytest.approx(sk.log_loss(y, outputs, sample_weight=weights), rel=1e-6)
    assert found["lambda"] == ROWS


def test_an_epochs_metrics_are_those_of_all_its_rows_as_each_step_saw_them(engine):
    (x, y), held_out, net, replay = classes(), classes(25, 1), classifier(), classifier()
    weights = np.arange(40) % 3 + 1.0
    options = {"sample_weight": weights, "class_weight": {0: 5}, "shuffle": False, "engine": engine}
    history = net.fit(x, y, BATCH, steps=5, metrics=FOR_CLASSES, validation_data=held_out, **options)
    for epoch, rows in zip(history.epochs, (40, 32), strict=True):  # the second is cut short
        outputs = []
        for start in range(0, rows, BATCH):
            outputs.extend(replay.predict(x[start : start + BATCH]))
            replay.fit(x, y, BATCH, steps=1, **options)
        expected = for_classes(y[:rows], outputs, np.argmax(outputs, 1), weights[:rows], "macro")
        assert picked(epoch, FOR_CLASSES) == pytest.approx(expected)
        scores = replay.evaluate(*held_out, metrics=FOR_CLASSES)
        assert picked(epoch, scores, "val_") == pytest.approx(scores, rel=1e-5)
    assert same_weights(net, replay)


def test_padded_and_ignored_steps_and_held_out_rows_do_not_count(engine):
    x = RNG.integers(0, 5, (20, 6))
    y, counted = np.where(x == 4, -1, RNG.integers(0, 3, x.shape)), (x != 0) & (x != 4)
    layers = [nn.Embedding(5, 3, mask_zero=True), nn.Softmax()]
    net = nn.Network(layers, 6, nn.CrossEntropy(ignore_class=-1), nn.SGD(0))
    asked = {"recall": "recall", "count": lambda targets, _: len(targets)}
    (epoch,) = net.fit(x, y, 4, shuffle=False, validation_split=0.25, metrics=asked, engine=engine).epochs
    for prefix, rows in [("", slice(15)), ("val_", slice(15, 20))]:
        real = counted[rows]
        expected = sk.recall_score(y[rows][real], net.predict(x[rows]).argmax(-1)[real], average="macro")
        assert picked(epoch, asked, prefix) == pytest.approx({"recall": expected, "count": real.sum()})
        assert epoch[prefix + "accuracy"] == pytest.approx(net.evaluate(x[rows], y[rows])["accuracy"])


def test_metrics_reach_the_frame_and_the_figure():
    history = regressor().fit(*values(), BATCH, 3, validation_split=0.25, metrics=["MAE", "rmse", "r2"])
    frame, figure = history.to_frame(), history.plot()
    plt.close(figure)
    assert list(history.to_frame("step")) == ["loss"]
    for name, axes in zip(("mae", "rmse", "r2"), figure.axes[1:], strict=True):
        assert [list(line.get_ydata()) for line in axes.lines] == [
            list(frame[name]),
            list(frame[f"val_{name}"]),
        ]


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        ("mae", r"must be a list, as in \['mae'\]"),
        (["f1"], "one of accuracy, auc.*not 'f1'"),
        ([3], "a name or a function"),
        (["accuracy"], "needs a loss for classes"),
        (["auc"], "auc needs classes"),
        ([lambda y, _: 0, lambda y, _: 1], "name it"),
        ({"loss": "mae"}, "cannot be called 'loss'"),
    ],
)
def test_a_wrong_metric_is_named_before_any_weight_changes(metrics, message):
    net = regressor()
    with pytest.raises((ValueError, TypeError), match=message):
        net.fit(*values(), metrics=metrics)
    assert same_weights(net, regressor())
