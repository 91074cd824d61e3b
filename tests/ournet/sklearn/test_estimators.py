import pickle
from copy import copy as shallow_copy

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

pytest.importorskip("sklearn")

from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ournet.sklearn import MLPClassifier, MLPRegressor
from ournet.sklearn.monitor import Monitor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = np.random.default_rng(0).integers(0, 4, (90, 4)).astype(float)
Y = (X[:, 0] > X[:, 1]).astype(int)


def small(kind=MLPClassifier, **parameters):
    defaults = {"hidden_layer_sizes": 8, "max_iter": 5, "batch_size": 16, "learning_rate_init": 0.03}
    return kind(**{"random_state": 0, **defaults, **parameters})


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize(
    "convert",
    [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, pd.DataFrame, np.asfortranarray, np.uint8, list],
)
def test_every_kind_of_input_gives_the_arrays_result(convert, early_stopping):
    expected = small(early_stopping=early_stopping).fit(X, Y).predict_proba(X)
    found = small(early_stopping=early_stopping).fit(convert(X), Y).predict_proba(convert(X))
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize(
    "labels", [Y == 1, Y * 5.0 - 2, np.array(["no", "yes"])[Y], pd.Series(Y).map(str).astype("category")]
)
def test_predictions_are_the_callers_labels(labels):
    np.testing.assert_array_equal(small(max_iter=40).fit(X, labels).predict(X), labels)


def test_columns_of_a_data_frame_are_known_by_name():
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = small().fit(frame, Y)
    assert list(model.feature_names_in_) == list("abcd")
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[list("dcba")])


def test_float32_data_gives_a_float32_model():
    model = small(MLPRegressor).fit(np.float32(X), X[:, :2], sample_weight=X[:, 2])
    assert {array.dtype for array in (*model.coefs_, model.predict(np.float32(X)))} == {np.dtype("float32")}


def test_a_parallel_grid_search_equals_a_serial_one():
    grid = {"mlpclassifier__dropout": [0.0, 0.9]}
    serial, parallel = (
        GridSearchCV(make_pipeline(StandardScaler(), small()), grid, cv=2, n_jobs=jobs).fit(X, Y)
        for jobs in (1, 2)
    )
    assert parallel.best_params_ == {"mlpclassifier__dropout": 0.0}
    np.testing.assert_array_equal(*(search.cv_results_["mean_test_score"] for search in (serial, parallel)))


@pytest.mark.parametrize("engine", ["numpy", "native"])
def test_a_pickle_predicts_and_trains_on_like_the_original(engine):
    model = small(dropout=0.25, engine=engine).fit(X, Y)
    expected = model.predict_proba(X)
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.predict_proba(X), expected)
    np.testing.assert_array_equal(copy.partial_fit(X, Y).coefs_[0], model.partial_fit(X, Y).coefs_[0])


def test_dropout_acts_in_training_only():
    model = small(MLPRegressor, dropout=0.5).fit(X, Y)
    assert model.loss_ > small(MLPRegressor).fit(X, Y).loss_
    (first, second), (first_bias, second_bias) = model.coefs_, model.intercepts_
    expected = np.maximum(X @ first + first_bias, 0) @ second + second_bias
    np.testing.assert_allclose(model.predict(X), expected[:, 0])


def test_edited_weights_are_used():
    model = small(MLPRegressor, warm_start=True, learning_rate_init=1e-12).fit(X, Y)
    model.coefs_[1][:] = 0
    model.intercepts_[1] = np.array([4.0])
    np.testing.assert_array_equal(model.predict(X), 4)
    np.testing.assert_allclose(model.fit(X, Y).predict(X), 4)


@pytest.mark.parametrize("rows", [1, 100])
@pytest.mark.parametrize("engine", ["auto", "native"])
def test_every_edit_to_a_wide_network_is_used_and_checked(engine, rows):
    model = MLPRegressor(hidden_layer_sizes=(600, 500), max_iter=1, engine=engine, random_state=0).fit(X, Y)
    before, x = model.predict(X[:rows]), X[:rows]
    kernel = model.coefs_[-1]
    np.testing.assert_allclose(model.predict(x), before)
    kernel *= 2
    np.testing.assert_allclose(model.predict(x), 2 * before - model.intercepts_[-1])
    model.coefs_[-1] = np.zeros(kernel.shape, int).tolist()
    np.testing.assert_allclose(model.predict(x), model.intercepts_[-1][0])
    model.coefs_[-1] = kernel * np.nan
    with pytest.raises(ValueError, match="weight 4 holds NaN"):
        model.predict(x)


@pytest.mark.parametrize("engine", ["numpy", "native"])
def test_new_weights_for_a_shallow_copy_leave_the_original_alone(engine):
    model = small(MLPRegressor, engine=engine).fit(X, Y)
    before, pruned = model.predict(X), shallow_copy(model)
    pruned.coefs_ = [0 * kernel for kernel in pruned.coefs_]
    np.testing.assert_array_equal(pruned.predict(X), model.intercepts_[-1][0])
    np.testing.assert_array_equal(model.predict(X), before)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_an_unfitted_estimator_has_no_weights_and_goes_on_from_assigned_ones(method):
    model = small(MLPRegressor, warm_start=True, learning_rate_init=1e-12)
    with pytest.raises(AttributeError, match="no coefs_ until it is fitted"):
        _ = model.coefs_
    model.coefs_, model.intercepts_ = [[[1], [2], [3], [4]]], [[5, 6]]
    with pytest.raises(ValueError, match="do not fit together"):
        model.predict(X)
    model.intercepts_ = [[5]]
    np.testing.assert_allclose(getattr(model, method)(X, Y).predict(X), X @ [1, 2, 3, 4] + 5)


def test_weights_follow_a_new_fit_and_a_failed_one_leaves_none():
    model = small(MLPRegressor).fit(X, Y)
    model.coefs_[0][:] = 0
    np.testing.assert_array_equal(model.fit(X, Y).coefs_[0], small(MLPRegressor).fit(X, Y).coefs_[0])
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X * np.nan, Y)
    assert not hasattr(model, "coefs_")


def test_a_warm_start_that_finds_nothing_better_keeps_the_best_weights():
    model = small(early_stopping=True, warm_start=True, max_iter=40).fit(X, Y)
    best = model.coefs_[0].copy()
    assert model.best_validation_score_ == 1
    np.testing.assert_array_equal(model.fit(X, Y).coefs_[0], best)


@pytest.mark.parametrize("change", ["targets", "inputs", "weights"])
@pytest.mark.parametrize(
    "parameters",
    [{}, {"early_stopping": True}, {"solver": "sgd", "learning_rate": "adaptive"}, {"solver": "lbfgs"}],
    ids=str,
)
def test_a_warm_start_on_other_data_trains(parameters, change):
    x = np.random.default_rng(0).standard_normal((2, 200, 3))
    both_x, both_y, first = np.vstack(x), np.r_[x[0, :, 0], x[1, :, 1]], np.arange(400) < 200
    tasks = {
        "targets": [(x[0], x[0, :, 0]), (x[0], x[0, :, 1])],
        "inputs": [(x[0], x[0, :, 0]), (x[0, :, ::-1], x[0, :, 0])],
        "weights": [(both_x, both_y, first), (both_x, both_y, ~first)],
    }[change]
    model = small(MLPRegressor, max_iter=200, batch_size=50, tol=1e-3, **parameters).fit(*tasks[0])
    assert model.set_params(warm_start=True).fit(*tasks[1]).score(*tasks[1]) > 0.9


def test_a_warm_start_with_a_larger_penalty_trains():
    model = small(MLPRegressor, max_iter=200, warm_start=True).fit(X, Y)
    assert model.set_params(alpha=10).fit(X, Y).n_iter_ > model.n_iter_no_change


@pytest.mark.parametrize("policy", ["constant", "invscaling", "adaptive"])
def test_partial_fit_keeps_its_network_until_a_parameter_changes(policy):
    model = small(solver="sgd", learning_rate=policy, batch_size="auto", momentum=0)
    held = model.partial_fit(X, Y, classes=[0, 1])._network.model
    assert model.partial_fit(X, Y).partial_fit(X, Y)._network.model is held
    before = model.predict_proba(X)
    np.testing.assert_allclose(
        model.set_params(learning_rate_init=1e-12).partial_fit(X, Y).predict_proba(X), before
    )
    model.alpha = -1
    with pytest.raises(ValueError, match="alpha"):
        model.partial_fit(X, Y)


@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_a_later_partial_fit_refuses_what_the_first_would(kind, engine):
    model = small(kind, batch_size="auto", engine=engine).fit(X, Y).partial_fit(X, Y)
    before = model.predict(X)
    wrong = [
        (X * np.nan, Y),
        (X, Y * np.nan),
        (X, Y[1:]),
        (X[:, 1:], Y),
        (X, np.c_[Y, Y]),
        (X, np.full(90, "a")),
    ]
    for x, y in wrong:
        with pytest.raises(ValueError):
            model.partial_fit(x, y)
    np.testing.assert_array_equal(model.predict(X), before)


def test_partial_fit_can_change_solver():
    model = small(MLPRegressor, shuffle=False).partial_fit(X, Y).set_params(solver="sgd")
    expected = pickle.loads(pickle.dumps(model)).set_params(warm_start=True, max_iter=1).fit(X, Y)
    np.testing.assert_array_equal(model.partial_fit(X, Y).coefs_[0], expected.coefs_[0])


def test_shuffled_partial_fits_equal_one_fit():
    model = small(MLPRegressor, dropout=0.25)
    for _ in range(model.max_iter):
        model.partial_fit(X, Y)
    assert model.loss_curve_ == small(MLPRegressor, dropout=0.25).fit(X, Y).loss_curve_


def test_a_batch_that_weighs_nothing_does_no_harm():
    weights = np.arange(len(X)) >= 32
    assert small(shuffle=False, max_iter=40).fit(X, Y, sample_weight=weights).score(X, Y) > 0.9


def test_warnings_are_scikit_learns():
    with pytest.warns(ConvergenceWarning, match=r"Maximum iterations \(5\)"):
        small().fit(X, Y)
    with pytest.warns(UserWarning, match="clipped"):
        small(batch_size=1000).fit(X, Y)


def test_ctrl_c_keeps_the_epochs_so_far(monkeypatch):
    expected = small(max_iter=1).fit(X, Y).coefs_[0]

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Monitor, "_loss_gain", interrupt)
    with pytest.warns(UserWarning, match="interrupted"):
        np.testing.assert_array_equal(small().fit(X, Y).coefs_[0], expected)


@pytest.mark.parametrize(
    "parameters",
    [
        {"solver": "newton"}, {"activation": "sigmoid"}, {"hidden_layer_sizes": (4, 0)}, {"alpha": -1},
        {"dropout": 1}, {"batch_size": 0}, {"max_iter": 0}, {"learning_rate": 0.1}, {"engine": "gpu"},
        {"loss": "hinge"}, {"n_iter_no_change": 0}, {"threads": 0}, {"activation": ["relu", "tanh"]},
        {"activation": ["sigmoid"]}, {"scoring": "best"}, {"huber_delta": 0}, {"hidden_layer_sizes": (2.5,)},
        {"dropout": 0.5, "solver": "lbfgs"}, {"dropout": 0.5, "layers": []},
    ],
    ids=str,
)  # fmt: skip
def test_a_bad_parameter_is_named(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        small(MLPRegressor, **parameters).fit(X, Y)


@pytest.mark.parametrize("early_stopping", [False, True])
def test_bad_values_are_named_by_the_callers_row(early_stopping):
    holed, weights = X.copy(), np.ones(len(X))
    holed[41, 2], weights[17] = np.nan, -1
    with pytest.raises(ValueError, match="row 41, column 2"):
        small(early_stopping=early_stopping).fit(holed, Y)
    with pytest.raises(ValueError, match="row 17"):
        small(early_stopping=early_stopping).fit(X, Y, sample_weight=weights)


def test_a_diverging_fit_raises_and_leaves_no_model():
    model = small(MLPRegressor).fit(X, Y).set_params(solver="sgd", learning_rate_init=1e30)
    with pytest.raises(ValueError, match="non-finite"):
        model.fit(X, Y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_classes_cannot_change_between_calls():
    with pytest.raises(ValueError, match="classes must be passed"):
        small().partial_fit(X, Y)
    with pytest.raises(ValueError, match=r"not in `self.classes_`: \[1\]"):
        small().partial_fit(X, Y, classes=[0, 2])
    model = small(warm_start=True).fit(X, Y)
    with pytest.raises(ValueError, match="not the same"):
        model.partial_fit(X, Y, classes=[0, 1, 2])
    with pytest.raises(ValueError, match=r"Previously got \[0 1\], `y` has \[0\]"):
        model.fit(X, Y * 0)
    with pytest.raises(ValueError, match="hidden_layer_sizes"):
        model.set_params(hidden_layer_sizes=3).fit(X, Y)
