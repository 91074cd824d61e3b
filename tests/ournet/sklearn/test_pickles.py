import io
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("sklearn")

import joblib

import ournet as nn
from ournet.sklearn import MLPRegressor
from tests.ournet.saving.old import modules_named_by, old_file, old_results
from tests.ournet.sklearn.test_agreement import X, pair

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
]
OLD = [
    "adam-dropout", "binary-float32", "multilabel-sgd", "early-stopping", "invscaling", "adaptive",
    "poisson-frame", "edited",
]  # fmt: skip


@pytest.mark.parametrize("writer", ["pickle", "joblib"])
@pytest.mark.parametrize("name", OLD)
def test_a_pickle_of_396b459_predicts_and_trains_on_as_it_did(name, writer):
    model = {"pickle": pickle, "joblib": joblib}[writer].load(io.BytesIO(old_file(f"{name}.{writer}")))
    content = pickle.dumps(model)
    assert modules_named_by(content) == {"ournet.sklearn"}
    old = old_results(name)
    x = pd.DataFrame(old["x"], columns=list("uvw")) if "frame" in name else old["x"]
    close = {"atol": 1e-5 if "float32" in name else 1e-11, "rtol": 0, "strict": True}
    for each in (model, pickle.loads(content)):
        outputs = getattr(each, "predict_proba", each.predict)
        np.testing.assert_allclose(outputs(x), old["outputs"], **close)
        assert each.score(x, old["predictions"]) == pytest.approx(1)
        each.set_params(early_stopping=False)
        for rows in (slice(24), slice(8), slice(24), slice(24)):
            each.partial_fit(x[rows], old["y"][rows])
        np.testing.assert_allclose(outputs(x), old["later"], **close)
        np.testing.assert_allclose(each.loss_curve_, old["loss_curve"], **close)


def test_an_old_pickle_needs_no_import_first():
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).n_iter_)"
    content, root = old_file("invscaling.pickle"), Path(nn.__file__).parents[1]
    assert subprocess.check_output([sys.executable, "-c", code], input=content, cwd=root).strip() == b"4"


@pytest.mark.parametrize(
    ("task", "setting", "more"),
    [
        ("multiclass", "early stopping", {"scoring": "loss", "class_weight": "balanced"}),
        ("multilabel", "invscaling", {}),
        ("binary", "adam", {"solver": "lbfgs"}),
        ("poisson", "adaptive", {}),
        ("regression", "adam", {"loss": "huber", "huber_delta": 0.1}),
        ("regression", "adam", {"loss": "absolute_error"}),
        ("multi-output", "adam", {"layers": [nn.Residual([nn.Dense(5, "gelu"), nn.BatchNormalization()])]}),
    ],
)
def test_a_pickle_names_no_internal_module_and_goes_on_exactly(task, setting, more):
    model, _, y = pair(task, setting, warm_start=True)
    model.set_params(**more)
    for _ in ("unfitted", "fitted"):
        content = pickle.dumps(model)
        assert modules_named_by(content) == {"ournet.sklearn"}
        found = pickle.loads(content)
        assert found.get_params() == model.get_params()
        assert found.fit(X, y).loss_curve_ == model.fit(X, y).loss_curve_


def test_a_newer_pickle_says_to_upgrade():
    with pytest.raises(ValueError, match="upgrade ournet"):
        MLPRegressor().__setstate__({"_version": 3})
