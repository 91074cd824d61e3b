"""Pipelines that end in the estimators convert as those with scikit-learn's own do."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ournet as nn

skl2onnx, runtime = pytest.importorskip("skl2onnx"), pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

import onnx  # noqa: E402
import pandas as pd  # noqa: E402
from skl2onnx.common.data_types import FloatTensorType, StringTensorType  # noqa: E402
from sklearn import neural_network  # noqa: E402
from sklearn.compose import make_column_transformer  # noqa: E402
from sklearn.ensemble import VotingClassifier  # noqa: E402
from sklearn.model_selection import GridSearchCV  # noqa: E402
from sklearn.pipeline import make_pipeline  # noqa: E402
from sklearn.preprocessing import OneHotEncoder, StandardScaler  # noqa: E402

from ournet.sklearn import MLPClassifier, MLPRegressor  # noqa: E402

X = np.random.default_rng(0).normal(3, 2, (60, 4))
SMALL = {"hidden_layer_sizes": (5,), "max_iter": 20, "learning_rate_init": 0.03, "random_state": 0}
LABELS = {
    "two": (X[:, 0] > 3) * 7 - 2,
    "truth": X[:, 0] > 3,
    "reals": X.argmax(axis=1) * 2.0,
    "text": np.array(["ä", "b", "c", "d"])[X.argmax(axis=1)],
    "several": (X[:, :3] > 3).astype(int),
}


def run(proto, x):
    onnx.checker.check_model(proto, full_check=True)
    session = runtime.InferenceSession(proto.SerializeToString())
    return session.run(None, x if isinstance(x, dict) else {"X": x})


def scaled(estimator, y):
    return make_pipeline(StandardScaler(), estimator).fit(X, y)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("labels", LABELS)
def test_classifier(labels, dtype):
    pipeline, x = scaled(MLPClassifier(**SMALL), LABELS[labels]), X.astype(dtype)
    proto = skl2onnx.to_onnx(pipeline, x[:1], options={"zipmap": False})
    for rows in (x[:1], x):
        predicted, probabilities = run(proto, rows)
        np.testing.assert_array_equal(predicted, pipeline.predict(rows))
        np.testing.assert_allclose(probabilities, pipeline.predict_proba(rows), atol=1e-5)


@pytest.mark.parametrize("options", [None, {"zipmap": False}, {"zipmap": "columns"}])
@pytest.mark.parametrize("labels", ["two", "text"])
def test_the_outputs_are_those_of_scikit_learns_own(labels, options):
    x, theirs = X.astype(np.float32), scaled(neural_network.MLPClassifier(**SMALL), LABELS[labels])
    expected, ours = (
        skl2onnx.to_onnx(theirs, x[:1], options=options),
        scaled(MLPClassifier(**SMALL), LABELS[labels]),
    )
    proto = skl2onnx.to_onnx(ours, x[:1], options=options)
    assert list(proto.graph.output) == list(expected.graph.output)
    np.testing.assert_array_equal(run(proto, x)[0], ours.predict(x))


@pytest.mark.parametrize(
    ("y", "loss"), [(X[:, 0], "huber"), (X[:, :2], "squared_error"), (X[:, 0] ** 2, "poisson")]
)
def test_regressor(y, loss):
    pipeline, x = scaled(MLPRegressor(loss, activation="tanh", **SMALL), y), X.astype(np.float32)
    (found,) = run(skl2onnx.to_onnx(pipeline, x[:1], target_opset=12), x)
    np.testing.assert_allclose(found, pipeline.predict(x).reshape(len(x), -1), rtol=1e-5, atol=1e-5)


def test_a_table_with_categories_in_a_search():
    table = pd.DataFrame({"size": X[:, 0].astype(np.float32), "kind": LABELS["text"]})
    columns = make_column_transformer((StandardScaler(), ["size"]), (OneHotEncoder(), ["kind"]))
    search = GridSearchCV(MLPClassifier(**SMALL), {"alpha": [0.1, 1]}, cv=2)
    pipeline = make_pipeline(columns, search).fit(table, LABELS["two"])
    inputs = [("size", FloatTensorType([None, 1])), ("kind", StringTensorType([None, 1]))]
    proto = skl2onnx.convert_sklearn(pipeline, initial_types=inputs)
    predicted, _ = run(proto, {name: table[[name]].to_numpy() for name in table})
    np.testing.assert_array_equal(predicted, pipeline.predict(table))


def test_any_layers_on_whole_numbers_and_too_old_an_opset():
    layers, x = (
        [
            nn.Dense(6, "gelu"),
            nn.LayerNormalization(),
            nn.Reshape((3, 2)),
            nn.GRU(2, return_sequences=True),
            nn.GlobalMaxPooling1D(),
        ],
        X.astype(np.int64),
    )
    estimator = MLPRegressor(layers=layers, max_iter=3, random_state=0).fit(x, X[:, 0])
    for opset in (13, None):
        (found,) = run(skl2onnx.to_onnx(estimator, x[:1], target_opset=opset), x)
        np.testing.assert_allclose(found[:, 0], estimator.predict(x), atol=1e-5)
    with pytest.raises(ValueError, match="higher target_opset than 12"):
        skl2onnx.to_onnx(estimator, x[:1], target_opset=12)


def test_an_ensemble():
    members = [(name, MLPClassifier(activation=name, **SMALL)) for name in ("relu", "tanh")]
    ensemble = VotingClassifier(members, voting="soft", flatten_transform=False).fit(X, LABELS["text"])
    x = X.astype(np.float32)
    _, probabilities = run(skl2onnx.to_onnx(ensemble, x[:1], options={"zipmap": False}), x)
    np.testing.assert_allclose(probabilities, ensemble.predict_proba(x), atol=1e-5)


def test_skl2onnx_is_not_loaded_unasked_and_may_come_second():
    code = (
        "import sys, ournet.sklearn; assert not {'onnx', 'skl2onnx'} & set(sys.modules); import skl2onnx;"
        "skl2onnx.get_model_alias(ournet.sklearn.MLPRegressor)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=Path(nn.__file__).parents[1], check=True)
