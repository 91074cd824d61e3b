"""What the estimators offer beyond scikit-learn's."""

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("sklearn")

from sklearn import metrics, neural_network
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import QuantileRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.utils import compute_sample_weight

import ournet as nn
from ournet.sklearn import Exponential, MLPClassifier, MLPRegressor
from tests.ournet.sklearn.test_agreement import COMMON, TASKS, WEIGHTS, X, assert_same_fit, pair

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RARE = np.where(X[:, 0] > 0.8, "yes", "no")


@pytest.mark.parametrize(
    "class_weight", ["balanced", {"yes": 5}, {"yes": 2, "no": 0.5, "absent": 9}], ids=str
)
def test_class_weights_are_sample_weights(class_weight):
    ours = MLPClassifier(class_weight=class_weight, early_stopping=True, **COMMON).fit(X, RARE)
    weights = compute_sample_weight(class_weight, RARE)
    assert_same_fit(ours, neural_network.MLPClassifier(early_stopping=True, **COMMON).fit(X, RARE, weights))


def test_balanced_classes_count_their_sample_weights():
    totals = pd.Series(WEIGHTS).groupby(RARE).transform("sum")
    theirs = neural_network.MLPClassifier(**COMMON).fit(X, RARE, WEIGHTS * WEIGHTS.sum() / (2 * totals))
    assert_same_fit(MLPClassifier(class_weight="balanced", **COMMON).fit(X, RARE, WEIGHTS), theirs)


def test_class_weights_that_cannot_apply_are_refused():
    for class_weight, y in (
        ({1: 5}, RARE),
        ({"yes": -1}, RARE),
        ({"yes": 0, "no": 0}, RARE),
        ({0: 2}, X > 0),
    ):
        with pytest.raises(ValueError, match="class_weight"):
            MLPClassifier(class_weight=class_weight).fit(X, y)
    with pytest.raises(ValueError, match="give a dictionary"):
        MLPClassifier(class_weight="balanced").partial_fit(X, RARE, classes=["no", "yes"])


def test_each_layer_has_its_activation():
    model = MLPRegressor(activation=["tanh", "relu"], **COMMON).fit(X, X[:, 0])
    (a, b, c), (i, j, k) = model.coefs_, model.intercepts_
    np.testing.assert_allclose(model.predict(X), (np.maximum(np.tanh(X @ a + i) @ b + j, 0) @ c + k)[:, 0])
    ours, theirs, y = pair("binary", "momentum")
    assert_same_fit(ours.set_params(activation=("logistic",) * 2).fit(X, y), theirs.fit(X, y))


def test_robust_losses_look_past_outliers(engine):
    y = X[:, 0] + 0.1 * np.sin(9 * X[:, 1]) + 50 * (np.arange(len(X)) < 5)
    linear = {"hidden_layer_sizes": (), "alpha": 0, "solver": "lbfgs", "random_state": 0, "engine": engine}
    absolute = MLPRegressor("absolute_error", **linear).fit(X, y, WEIGHTS)
    best = QuantileRegressor(alpha=0).fit(X, y, WEIGHTS).predict(X)
    assert absolute.loss_ == pytest.approx(
        metrics.mean_absolute_error(y, best, sample_weight=WEIGHTS), rel=1e-3
    )
    huber = MLPRegressor("huber", huber_delta=0.5, **linear).fit(X, y)
    errors = np.abs(huber.predict(X) - y)
    assert huber.loss_ == pytest.approx(np.where(errors < 0.5, errors**2 / 2, 0.5 * (errors - 0.25)).mean())
    assert np.median(errors) < 0.15


def test_validation_curves_are_those_of_the_rows_held_out():
    seen = []

    def scoring(estimator, x, y, sample_weight):
        probabilities = estimator.predict_proba(x)[:, 1]
        scores = (
            f(y, probabilities, sample_weight=sample_weight)
            for f in (metrics.log_loss, metrics.roc_auc_score)
        )
        seen.append([*scores, estimator.score(x, y, sample_weight)])
        return seen[-1][1]

    def fitted(scoring):
        model = MLPClassifier(early_stopping=True, validation_fraction=0.4, scoring=scoring, **COMMON)
        return model.fit(pd.DataFrame(X, columns=list("abcde")), RARE, WEIGHTS + 1)

    model = fitted(scoring)
    losses, areas, accuracies = np.transpose(seen)
    np.testing.assert_allclose(model.validation_loss_curve_, losses)
    for name, expected in (("loss", -losses), ("roc_auc", areas), (None, accuracies)):
        np.testing.assert_allclose(fitted(name).validation_scores_, expected)
        assert fitted(name).best_validation_score_ == pytest.approx(max(expected))
    assert MLPClassifier(max_iter=1).fit(X, RARE).validation_loss_curve_ is None


def test_a_score_that_is_not_defined_is_refused():
    with pytest.raises(ValueError, match="gives NaN on the 7 rows"):
        MLPClassifier(early_stopping=True, scoring=lambda *_: np.nan).fit(X, RARE)


def test_layers_train_like_the_perceptron_that_they_spell_out():
    ours, theirs, y = pair("multiclass", "plain", activation="tanh", alpha=0.3, warm_start=True)
    ours.set_params(layers=[nn.Sequential([nn.Dense(6, "tanh")]), nn.Dense(4), nn.Tanh()])
    ours.fit(X, y).coefs_ = [kernel.copy() for kernel in theirs.fit(X, y).coefs_]
    ours.intercepts_ = [bias.copy() for bias in theirs.intercepts_]
    np.testing.assert_allclose(ours.fit(X, y).predict_proba(X), theirs.fit(X, y).predict_proba(X))


def test_a_search_over_layers():
    frame = pd.DataFrame(X * 1000 + 5000, columns=list("abcde"))
    good = [nn.Columns(["a", "b"]), nn.Normalization(), nn.Reshape((2, 1)), nn.Conv1D(4, 1)]
    blind = [nn.Columns(["c"]), nn.BatchNormalization()]
    model = MLPRegressor(learning_rate_init=0.03, max_iter=100, random_state=0)
    search = GridSearchCV(model, {"layers": [blind, good]}, cv=2).fit(frame, X[:, 0] - X[:, 1])
    assert search.best_params_["layers"] == good and search.best_score_ > 0.95


@pytest.mark.parametrize("layer", [nn.BatchNormalization(), nn.Residual([nn.Dropout(0.5)])], ids=repr)
def test_lbfgs_refuses_layers_that_it_cannot_train(layer):
    with pytest.raises(ValueError, match="lbfgs"):
        MLPRegressor(solver="lbfgs", layers=[layer]).fit(X, X[:, 0])


@pytest.mark.parametrize("scale", [100, 1e6])
def test_lbfgs_does_not_take_an_overflow_for_convergence(scale):
    counts = np.random.default_rng(0).poisson(np.exp(X[:, 0] / 2 + 1))
    with pytest.warns(ConvergenceWarning, match="overflowed"):
        MLPRegressor("poisson", solver="lbfgs", random_state=0).fit(X * scale, counts)


def test_lbfgs_leaves_a_frozen_layer_alone(engine):
    model = MLPRegressor(solver="lbfgs", layers=[nn.Dense(5, trainable=False)], random_state=0, engine=engine)
    kernels = [model.fit(X, y).coefs_[0] for y in (X[:, 0], X[:, 1])]
    np.testing.assert_array_equal(*kernels)
    assert model.score(X, X[:, 1]) > 0.99


@pytest.mark.parametrize("task", TASKS)
def test_the_network_predicts_what_the_estimator_does(task, tmp_path):
    model, _, y = pair(task, "invscaling")
    model.set_params(dropout=0.25)
    assert not hasattr(model, "network_")
    frame = pd.DataFrame(X, columns=list("abcde"))
    model.fit(frame, y).coefs_[0][0] = 0
    expected = getattr(model, "predict_proba", model.predict)(frame).reshape(len(X), -1)[
        :, -model.n_outputs_ :
    ]
    model.network_.save(tmp_path / "net.safetensors")
    net = nn.load(tmp_path / "net.safetensors", [Exponential] if task == "poisson" else [])
    assert net.model.columns == tuple("abcde")
    np.testing.assert_allclose(net.predict(frame), expected)
    model.network_.fit(X, expected[::-1])
    np.testing.assert_allclose(model.network_.predict(X), expected)


def test_the_exponentials_derivative():
    nn.check_gradients(Exponential())
