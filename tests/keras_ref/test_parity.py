"""ournet against Keras, step by step."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import ournet as nn
from experiments.datasets import load_mnist
from keras_ref import from_keras, keras, to_keras
from ournet.saving.description import BUILT_IN
from tests.cases import CASES, MNIST, SINE, STABILISERS, Case
from tests.differences import assert_gradients_match_differences
from tests.keras_ref.parity import (
    BATCH_SIZE,
    ROWS,
    assert_agrees,
    assert_close,
    assert_same_weights,
    assert_steps_agree,
    keras_run,
)

CLASSES = {kind.__name__: kind for kind in BUILT_IN}


@pytest.mark.parametrize("name", [*CLASSES, *STABILISERS])
def test_every_part_has_a_case(name):
    assert name in CASES, f"{name} needs an entry in tests/cases.py, and a twin in keras_ref/parts.py"
    assert name not in CLASSES or CLASSES[name] in map(type, CASES[name].parts())


@pytest.fixture(scope="module", params=CASES)
def trained(request):
    """Keras runs once for each case. A schedule needs more steps to run its course."""
    case = CASES[request.param]
    x, y = case.data(ROWS)
    epochs = 6 if isinstance(case.optimizer.learning_rate, nn.Schedule) else 2
    return case, x, y, keras_run(case.network(), x, y, epochs=epochs)


@pytest.mark.parametrize("engine", ["numpy", "native"])
def test_every_case_trains_as_in_keras(trained, engine):
    case, x, y, run = trained
    assert_agrees(case.network(), x, y, run, engine)


def test_every_case_matches_central_differences(trained):
    case, x, y, _ = trained
    assert_gradients_match_differences(case.network(), x[:8], y[:8])


def test_every_case_comes_back_from_keras(trained):
    case, x, y, run = trained
    net, back = case.network(), from_keras(run.model)
    net.fit(x, y, BATCH_SIZE, steps=len(run.losses), shuffle=False, engine="numpy")
    # Keras holds a Normalization's statistics as weights, and so they come back.
    plain = [nn.Normalization(one.axis) if type(one) is nn.Normalization else one for one in net.layers]
    assert (list(back.layers), back.loss, back.optimizer) == (plain, net.loss, net.optimizer)
    assert back.position.step == net.position.step
    for ours, theirs in zip(net.variables.arrays(), back.variables.arrays(), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-9, strict=True)


def test_masks_and_weights_in_keras_own_traced_fit():
    case = CASES["masked-transformer"]
    case = replace(case, layers=(case.layers[0], nn.GRU(4, return_sequences=True), *case.layers[1:]))
    case = replace(case, optimizer=nn.Adam(0.01))
    net, (x, y) = case.network(), case.data(ROWS)
    options = {"batch_size": ROWS, "epochs": 3, "shuffle": False}
    options["sample_weight"] = np.random.default_rng(0).uniform(0, 2, y.shape)
    model = to_keras(net, metrics=["accuracy"])
    theirs = model.fit(x, y, verbose=0, **options).history
    ours = net.fit(x, y, engine="numpy", **options)
    assert_close(ours.loss, theirs["loss"])
    assert_close(ours.accuracy, theirs["accuracy"])
    assert_same_weights(net, model)


def test_the_reports_regression_network_for_100_steps():
    x = np.random.default_rng(0).uniform(-2 * np.pi, 2 * np.pi, (100 * 100, 1))
    assert_gradients_match_differences(SINE.network(), x[:10], np.sin(x[:10]))
    assert_steps_agree(SINE.network(), x, np.sin(x), steps=100, eager=False)


@pytest.mark.parametrize("fuse", [True, False])
def test_the_reports_mnist_network_for_100_steps(fuse):
    digits = load_mnist()
    x, y = digits.x_train[:5000].astype(float), digits.y_train[:5000]
    case = replace(MNIST, loss=nn.CrossEntropy(fuse=fuse))
    assert_gradients_match_differences(case.network(), x[:4], y[:4])
    assert_steps_agree(case.network(), x, y, steps=100, eager=False)


def test_float32_with_one_hot_targets():
    case = CASES["CrossEntropy"]
    x, y = case.data(160)
    assert_steps_agree(case.network("float32"), x, np.eye(3)[y], steps=20, tolerance=1e-5, one_hot=True)


def test_max_pooling_gives_a_tie_to_the_same_cell():
    """The kernel [1, 1] makes ties of different pixels, so its gradient shows which of them won."""
    case = Case((nn.Conv2D(1, 1), nn.MaxPooling2D(), nn.Flatten()), (4, 4, 2))
    net = case.network()
    net.set_weights([np.ones((1, 1, 2, 1)), np.zeros(1)])
    x = np.random.default_rng(0).integers(0, 2, (8, 4, 4, 2)).astype(float)
    assert_steps_agree(net, x, np.zeros((8, 4)), steps=1)


@pytest.mark.parametrize("name", ["CrossEntropy", "CrossEntropy-separate", "BinaryCrossEntropy"])
def test_confidently_wrong_rows_are_not_clipped_in_the_twin(name):
    net, (x, y) = CASES[name].network(), CASES[name].data(8)
    *rest, kernel, bias = net.get_weights()
    net.set_weights([*rest, 60 * kernel, bias])
    assert net.evaluate(x, y)["loss"] > -np.log(1e-7) / 2
    assert_steps_agree(net, x, y, steps=1)


def test_a_separate_twin_is_not_fused_behind_our_back():
    """Only the separate path loses a probability that underflows."""
    losses = {}
    for fuse in (True, False):
        net = nn.Network([nn.Dense(2, "softmax")], 1, nn.CrossEntropy(fuse=fuse))
        net.set_weights([[[1000, 0]], [0, 0]])
        losses[fuse] = to_keras(net).test_on_batch(np.ones((1, 1)), np.array([1]))
        assert losses[fuse] == pytest.approx(net.evaluate([[1]], [1])["loss"])
    assert losses[True] == 1000 and losses[False] < 100


@pytest.fixture(scope="module", params=["sample_weight", "class_weight"])
def weighted_keras_fit(request):
    case = replace(CASES["CrossEntropy"], optimizer=nn.Adam(0.01))
    (x, y), (x_val, y_val) = case.data(50), case.data(21, seed=1)
    rng = np.random.default_rng(0)
    weights = {"sample_weight": rng.uniform(0, 2, 50), "class_weight": {0: 0.25, 2: 3.0}}
    options = {
        "batch_size": 16,  # so the last batch is short
        "epochs": 3,
        "shuffle": False,
        "validation_data": (x_val, y_val, rng.uniform(0, 2, 21)),
        request.param: weights[request.param],
    }
    model = to_keras(case.network(), metrics=["accuracy"])
    return case, x, y, options, model, model.fit(x, y, verbose=0, **options).history


@pytest.mark.parametrize("engine", ["numpy", "native"])
def test_a_weighted_fit_with_validation(weighted_keras_fit, engine):
    case, x, y, options, model, theirs = weighted_keras_fit
    net = case.network()
    ours = net.fit(x, y, engine=engine, **options).to_frame()
    assert_same_weights(net, model, 1e-9)
    for metric in ("loss", "accuracy", "val_loss", "val_accuracy"):
        np.testing.assert_allclose(ours[metric], theirs[metric], rtol=0, atol=1e-9)


@pytest.mark.parametrize("patience", [0, 1, 3])
def test_early_stopping_stops_where_keras_does(patience):
    case = Case(optimizer=nn.SGD(0.3))
    net, (x, y) = case.network(), case.data(16)
    x_val, y_val = case.data(16, seed=2)
    options = {"batch_size": 16, "epochs": 30, "shuffle": False, "validation_data": (x_val, y_val)}
    stop = {"patience": patience, "min_delta": 0.01, "restore_best_weights": True}
    model = to_keras(net)
    theirs = model.fit(x, y, verbose=0, callbacks=[keras.callbacks.EarlyStopping(**stop)], **options)
    ours = net.fit(x, y, engine="numpy", callbacks=[nn.EarlyStopping(**stop)], **options)
    assert 2 < len(ours.epochs) == len(theirs.epoch) < 30
    assert_same_weights(net, model, 1e-9)


def test_the_jax_backend_in_silence():
    pytest.importorskip("jax")
    cases = ["CrossEntropy", "normalize_columns", "masked-transformer", "BinaryCrossEntropy:float32"]
    environment = {name: value for name, value in os.environ.items() if name != "TF_CPP_MIN_LOG_LEVEL"}
    done = subprocess.run(
        [sys.executable, "-m", "tests.keras_ref.parity", *cases],
        env={**environment, "KERAS_BACKEND": "jax", "JAX_PLATFORMS": "cpu"},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert done.stderr == ""
    assert done.stdout.count("jax float32") == len(cases)
