"""The estimators beside scikit-learn's own."""

import inspect
import pickle
from contextlib import contextmanager
from copy import deepcopy

import numpy as np
import pytest

pytest.importorskip("sklearn")

from sklearn import datasets, neural_network
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.utils.estimator_checks import check_estimator, check_param_validation
from threadpoolctl import threadpool_limits

import ournet.sklearn
from ournet.engines.choice import Engines
from ournet.engines.estimates import Estimates

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

NAMES = ["MLPClassifier", "MLPRegressor"]
RNG = np.random.default_rng(0)
X = RNG.standard_normal((70, 5))
WEIGHTS = RNG.integers(0, 4, 70) * 1.5
TASKS = {
    "multiclass": ("MLPClassifier", np.array(["c", "a", "b"])[X[:, :3].argmax(axis=1)], {}),
    "binary": ("MLPClassifier", np.where(X[:, 0] > 0, 7, -2), {}),
    "multilabel": ("MLPClassifier", (X[:, :3] > 0).astype(int), {}),
    "regression": ("MLPRegressor", X[:, 0] * X[:, 1], {}),
    "multi-output": ("MLPRegressor", np.sin(X[:, :3]), {}),
    "poisson": ("MLPRegressor", RNG.poisson(np.exp(X[:, :2] / 2)), {"loss": "poisson"}),
}
SGD = {"solver": "sgd", "learning_rate_init": 0.05}
SETTINGS = {
    "adam": {"beta_1": 0.8, "beta_2": 0.9, "epsilon": 1e-3},
    "nesterov": {**SGD, "activation": "tanh"},
    "momentum": {**SGD, "activation": "logistic", "nesterovs_momentum": False},
    "plain": {**SGD, "activation": "identity", "momentum": 0, "alpha": 0},
    "invscaling": {**SGD, "learning_rate": "invscaling", "power_t": 0.3},
    "adaptive": {**SGD, "learning_rate": "adaptive", "tol": 0.1, "n_iter_no_change": 1, "max_iter": 40},
    "tolerance": {"tol": 0.02, "n_iter_no_change": 2, "max_iter": 60, "hidden_layer_sizes": 4},
    "early stopping": {"early_stopping": True, "validation_fraction": 0.3, "n_iter_no_change": 2},
    "no hidden layer": {"hidden_layer_sizes": (), "n_iter_no_change": np.inf},
}
COMMON = {
    "hidden_layer_sizes": (6, 4), "alpha": 0.3, "batch_size": 32, "learning_rate_init": 0.01, "max_iter": 8,
    "shuffle": False, "random_state": 3,
}  # fmt: skip


@pytest.fixture(autouse=True, scope="module")
def one_blas_thread():
    """On a busy machine, BLAS's threads spend far longer waiting for each other than on these products."""
    with threadpool_limits(1, "blas"):
        yield


def pair(task, setting, engine="numpy", **more):
    name, y, own = TASKS[task]
    parameters = {**COMMON, **own, **SETTINGS[setting], **more}
    ours = getattr(ournet.sklearn, name)(engine=engine, **parameters)
    return ours, getattr(neural_network, name)(**parameters), y


def assert_same_fit(ours, theirs):
    fitted = {name for name in vars(theirs) if name.endswith("_") and not name.startswith("_")}
    for name in fitted - {"coefs_", "intercepts_"}:
        found, expected = np.asarray(getattr(ours, name)), np.asarray(getattr(theirs, name))
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(found, expected, rtol=1e-9, err_msg=name, strict=True)
        else:
            assert found.tolist() == expected.tolist(), name
    for found, expected in zip(
        ours.coefs_ + ours.intercepts_, theirs.coefs_ + theirs.intercepts_, strict=True
    ):
        np.testing.assert_allclose(found, expected, atol=1e-9, strict=True)
    if hasattr(theirs, "classes_"):
        np.testing.assert_array_equal(ours.predict(X), theirs.predict(X), strict=True)
        np.testing.assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), atol=1e-8)
    else:
        np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-9, strict=True)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("task", TASKS)
def test_a_fit_matches_step_for_step(task, setting, weights):
    ours, theirs, y = pair(task, setting)
    assert_same_fit(ours.fit(X, y, sample_weight=weights), theirs.fit(X, y, sample_weight=weights))


@pytest.mark.parametrize(
    ("task", "setting", "weights"),
    [
        ("multiclass", "adam", None),
        ("multilabel", "early stopping", WEIGHTS),
        ("regression", "adaptive", None),
        ("poisson", "invscaling", WEIGHTS),
    ],
)
def test_the_native_engine_matches_too(task, setting, weights):
    ours, theirs, y = pair(task, setting, "native")
    assert_same_fit(ours.fit(X, y, sample_weight=weights), theirs.fit(X, y, sample_weight=weights))


def test_a_long_fit_runs_in_stages_that_double(monkeypatch):
    """So `auto` compiles for the epochs that are likely, not for `max_iter`."""
    stages, fit = [], ournet.Network.fit
    monkeypatch.setattr(
        ournet.Network, "fit", lambda *args, **more: stages.append(len(fit(*args, **more).epochs))
    )
    monkeypatch.setattr("ournet.sklearn.descent.EPOCHS_TO_BEST_LOSS", 5)
    ours, theirs, y = pair("regression", "invscaling", max_iter=70, tol=0)
    assert_same_fit(ours.fit(X, y), theirs.fit(X, y))
    assert stages == [15, 15, 30, 10]


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
@pytest.mark.parametrize("task", TASKS)
def test_lbfgs_matches(task, weights, engine):
    ours, theirs, y = pair(task, "adam", engine, solver="lbfgs", activation="tanh", early_stopping=True)
    assert_same_fit(ours.fit(X, y, sample_weight=weights), theirs.fit(X, y, sample_weight=weights))
    assert len(ours.loss_curve_) == ours.n_iter_ and ours.loss_curve_[0] > ours.loss_


@pytest.mark.parametrize(
    "limit", [{"max_fun": 5}, {"tol": 0.1, "max_iter": 99}, {"warm_start": True}], ids=str
)
def test_lbfgs_stops_and_goes_on_alike(limit):
    ours, theirs, y = pair("multiclass", "adam", solver="lbfgs", **limit)
    for _ in range(2):
        assert_same_fit(ours.fit(X, y), theirs.fit(X, y))


def test_lbfgs_compiles_only_if_it_runs_on(monkeypatch):
    chosen, trainer = [], Engines.trainer

    @contextmanager
    def noting(*job):
        with trainer(*job) as engine:
            chosen.append(engine.name)
            yield engine

    monkeypatch.setattr(Engines, "trainer", noting)
    monkeypatch.setattr(Estimates, "compile_seconds", lambda self, _: 6 * self.step_seconds(len(X)))
    monkeypatch.setattr("ournet.sklearn.lbfgs.FEWEST_CALLS", 2)
    ours, theirs, y = pair("regression", "adam", "auto", solver="lbfgs", activation="tanh", max_iter=20)
    assert_same_fit(ours.fit(X, y), theirs.fit(X, y))
    assert chosen == ["numpy", "native"]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("rate", [2, 1e200])
def test_a_diverging_fit_ends_alike(rate, engine):
    wild = {"learning_rate_init": rate, "max_iter": 30, "validation_fraction": 0.3}
    *estimators, y = pair("regression", "plain", engine, **wild)
    for estimator in estimators:
        with pytest.raises(
            ValueError, match=r"^Solver produced non-finite parameter weights\. The input data"
        ):
            estimator.fit(X, y)
        with pytest.warns(ConvergenceWarning):
            estimator.set_params(early_stopping=True).fit(X, y)
        assert np.isnan(estimator.validation_scores_[-1])
    np.testing.assert_allclose(*(estimator.predict(X) for estimator in estimators), rtol=1e-6)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("was_fitted", [False, True])
def test_a_model_is_restored_by_assigning_its_attributes(task, was_fitted):
    ours, theirs, y = pair(task, "plain", activation="tanh")
    theirs.fit(X, y)
    ours.set_params(hidden_layer_sizes=(9, 2, 3))
    if was_fitted:
        ours.fit(X, y)
    for name, value in deepcopy(vars(theirs)).items():
        if name.endswith("_"):
            setattr(ours, name, value)
    assert_same_fit(pickle.loads(pickle.dumps(ours)), theirs)
    assert_same_fit(ours, theirs)
    np.testing.assert_allclose(*(each.partial_fit(X, y).coefs_[0] for each in (ours, theirs)))


@pytest.mark.parametrize("batch_size", [32, "auto"])
def test_weights_that_are_held_stay_live(batch_size, engine):
    *estimators, y = pair("regression", "adam", engine, batch_size=batch_size)
    held = [(each.partial_fit(X, y).coefs_[0], each.intercepts_) for each in estimators]
    for estimator, (kernel, _) in zip(estimators, held, strict=True):
        for _ in range(2):
            kernel[0] = 0
            estimator.partial_fit(X, y)
    assert held[0][0] is estimators[0].coefs_[0]
    np.testing.assert_allclose(held[0][0], held[1][0])
    np.testing.assert_allclose(held[0][1][1], held[1][1][1])


@pytest.mark.parametrize("name", NAMES)
def test_parameters_are_validated_alike(name):
    check_param_validation(name, getattr(ournet.sklearn, name)())
    for wrong in ({"alpha": -1}, {"momentum": 2}, {"hidden_layer_sizes": (3, 0)}, {"random_state": "x"}):
        errors = []
        for module in (ournet.sklearn, neural_network):
            with pytest.raises(ValueError) as caught:
                getattr(module, name)(**wrong).fit(X, X[:, 0] > 0)
            errors.append((caught.type, str(caught.value)))
        assert errors[0] == errors[1]


@pytest.mark.parametrize("setting", ["adam", "invscaling", "adaptive"])
def test_warm_starts_match(setting):
    ours, theirs, y = pair("multiclass", setting, warm_start=True, max_iter=4)
    for _ in range(2):
        assert_same_fit(ours.fit(X, y), theirs.fit(X, y))


@pytest.mark.parametrize("setting", ["adam", "nesterov", "invscaling", "adaptive"])
@pytest.mark.parametrize("task", ["multiclass", "multilabel", "regression"])
def test_partial_fits_match(task, setting):
    ours, theirs, y = pair(task, setting, batch_size="auto")
    classes = {"multiclass": {"classes": ["a", "b", "c"]}, "multilabel": {"classes": [0, 1, 2]}}.get(task, {})
    for rows in [slice(0, 2), slice(2, 40), slice(40, 70), slice(0, 30), slice(30, 60)] * 2:
        for estimator in (ours, theirs):
            estimator.partial_fit(X[rows], y[rows], **classes)
    assert_same_fit(ours, theirs)


def test_a_constant_target_is_scored_alike():
    ours, theirs, y = pair("multi-output", "early stopping")
    assert_same_fit(ours.fit(X, y * [1, 0, 1]), theirs.fit(X, y * [1, 0, 1]))


def test_verbose_prints_the_same_lines(capsys):
    *estimators, y = pair("binary", "early stopping", verbose=True, max_iter=50)
    ours, theirs = ((estimator.fit(X, y), capsys.readouterr().out)[1] for estimator in estimators)
    assert ours == theirs and ours.endswith("Stopping.\n")


@pytest.mark.parametrize("name", NAMES)
def test_parameters_have_the_same_order_and_defaults(name):
    ours, theirs = (
        [(p.name, p.default, p.kind) for p in inspect.signature(getattr(module, name)).parameters.values()]
        for module in (ournet.sklearn, neural_network)
    )
    assert ours[: len(theirs)] == theirs


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
@pytest.mark.parametrize("name", NAMES)
def test_check_estimator_passes_with_nothing_excused(name, solver):
    results = check_estimator(getattr(ournet.sklearn, name)(solver=solver), on_skip=None)
    skipped = {result["check_name"] for result in results if result["status"] != "passed"}
    # scikit-learn skips these for its own MLP too.
    assert skipped <= {
        "check_array_api_input",
        "check_classifiers_multilabel_output_format_decision_function",
    }


@pytest.mark.parametrize("dataset", ["digits", "breast_cancer", "wine", "diabetes"])
def test_cross_validated_scores_match_within_the_spread_over_seeds(dataset):
    x, y = getattr(datasets, f"load_{dataset}")(return_X_y=True)
    name, y = ("MLPRegressor", scale(y)) if dataset == "diabetes" else ("MLPClassifier", y)

    def score(module, seed):
        estimator = getattr(module, name)(
            hidden_layer_sizes=32, batch_size=64, learning_rate_init=0.01, max_iter=12, random_state=seed
        )
        return cross_val_score(make_pipeline(StandardScaler(), estimator), x, y, cv=3).mean()

    ours, theirs = ([score(module, seed) for seed in range(4)] for module in (ournet.sklearn, neural_network))
    assert abs(np.mean(ours) - np.mean(theirs)) <= np.ptp(theirs)
