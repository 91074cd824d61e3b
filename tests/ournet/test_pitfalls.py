"""Faults that users of similar libraries have met, ruled out on both engines."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from threadpoolctl import threadpool_info

import ournet as nn
from tests.ournet.small import BATCH, classes, classifier, regressor, same_weights, values

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_flat_targets_are_one_column(engine):
    (x, y), flat, column = values(BATCH), regressor(), regressor()
    expected = np.mean((flat.predict(x)[:, 0] - y) ** 2)
    assert flat.fit(x, y, BATCH, engine=engine).loss[0] == pytest.approx(expected, rel=1e-5)
    column.fit(x, y[:, None], BATCH, engine=engine)
    assert same_weights(flat, column)


@pytest.mark.parametrize(
    ("activation", "loss", "targets", "expected"),
    [
        ("softmax", nn.CrossEntropy(), [[1, 0], [1, 0]], 500),  # one row is right, and one wrong by 1000
        ("softmax", nn.CrossEntropy(fuse=False), [[1, 0], [0, 1]], 0),  # probabilities [1, 0] and [0, 1]
        ("sigmoid", nn.BinaryCrossEntropy(), [[1, 1], [1, 1]], 250 + np.log(2) / 2),
        ("sigmoid", nn.BinaryCrossEntropy(fuse=False), [[1, 1], [0, 1]], np.log(2) / 2),
    ],
)
def test_extreme_logits_give_the_true_loss_and_gradient(engine, activation, loss, targets, expected):
    net, x = nn.Network([nn.Dense(2, activation)], 1, loss, nn.SGD(1)), [[1], [-1]]
    net.set_weights([[[1000, 0]], [0, 0]])
    probabilities = net.predict(x, engine=engine)
    np.testing.assert_allclose(probabilities[:, 0], [1, 0], rtol=0, atol=1e-37)
    assert net.evaluate(x, targets, engine=engine)["loss"] == pytest.approx(expected)
    assert net.fit(x, targets, engine=engine).loss[0] == pytest.approx(expected)
    bias_gradient = (probabilities - targets).mean(axis=0) / (2 if activation == "sigmoid" else 1)
    np.testing.assert_allclose(net.get_weights()[1], -bias_gradient, atol=1e-7)


def test_divergence_names_the_step_and_keeps_the_weights_before_it(engine):
    net, stopped_in_time = regressor(rate=50), regressor(rate=50)
    with pytest.raises(nn.DivergenceError, match="learning_rate") as caught:
        net.fit(*values(), BATCH, 100, engine=engine)
    assert f"at step {net.history.steps + 1}:" in str(caught.value)
    stopped_in_time.fit(*values(), BATCH, steps=net.history.steps, engine=engine)
    assert same_weights(net, stopped_in_time) and all(np.isfinite(w).all() for w in net.get_weights())


def test_a_relu_does_not_hide_a_nan(engine):
    net = nn.Network([nn.Rescaling(1e30), nn.Dense(1, "relu"), nn.Dense(1)], 2)
    net.set_weights([[[1], [-1]], [0], [[1]], [0]])
    x = np.full((2, 2), 1e30)  # infinity minus infinity
    with np.errstate(all="ignore"):
        assert np.isnan(net.predict(x, engine=engine)).all()
    with pytest.raises(nn.DivergenceError, match="step 1:"):
        net.fit(x, [0, 0], engine=engine)


def changed(array, index, value):
    array = array.astype(float)
    array[index] = value
    return array


X, Y = classes()
BAD_DATA = {
    "x has nan at row 37, column 2": (changed(X, (37, 2), np.nan), Y),
    "x has -inf at row 5": (changed(X, 5, -np.inf), Y),
    "row 6.*too large for float32": (changed(X, 6, 1e300), Y),
    "y has nan at row 39": (X, changed(Y, 39, np.nan)),
    "x has no rows": (X[:0], Y[:0]),
    "x has 40 rows, but y has 39": (X, Y[1:]),
    "3.0 at row 38.*from 0 to 2": (X, changed(Y, 38, 3)),
    "-1.0 at row 8": (X, changed(Y, 8, -1)),
    "0.5 at row 9": (X, changed(Y, 9, 0.5)),
    "row 7.*sums to 1": (X, changed(np.eye(3)[Y], 7, 0)),
    r"\(40, 2\).*\(40, 3\)": (X, np.zeros((40, 2))),
    r"\(40, 3\).*\(40, 4\)": (X[:, :3], Y),
    r"one row, pass x\[None\]": (X[0], Y[:1]),
    "x has nan at row 1, column 0": (pd.DataFrame(changed(X, (1, 0), np.nan)).convert_dtypes(), Y),
    "real numbers, not text": (X, Y.astype(str)),
    "y must hold real numbers, not text": (X, pd.Series(["cat"] * 40)),
    "all of one length": ([[1, 2, 3, 4], [1]], [0, 1]),
    "batch_size.*not 0": (X, Y, 0),
}


@pytest.mark.parametrize("message", BAD_DATA)
def test_bad_data_is_named_before_any_weight_changes(engine, message):
    net = classifier()
    with pytest.raises(ValueError, match=message):
        net.fit(*BAD_DATA[message], engine=engine)
    assert same_weights(net, classifier())


def test_predict_names_a_nan(engine):
    with pytest.raises(ValueError, match="nan at row 37"):
        classifier().predict(changed(X, (37, 2), np.nan), engine=engine)


@pytest.mark.parametrize(("rows", "steps"), [(40, 3), (17, 2), (8, 1)])
def test_short_batches_use_every_row_and_weigh_rows_equally(engine, rows, steps):
    net, (x, y) = classifier(nn.SGD(0)), classes(rows)
    probabilities = net.predict(x, engine="numpy")
    expected = {
        "loss": -np.log(probabilities[np.arange(rows), y]).mean(),
        "accuracy": np.mean(probabilities.argmax(axis=1) == y),
    }
    assert net.fit(x, y, BATCH, engine=engine).epochs == [
        pytest.approx({"step": steps, **expected}, rel=1e-5)
    ]


def test_float64_from_input_to_loss(engine):
    net, x = regressor(dtype="float64"), np.random.default_rng(0).standard_normal((BATCH, 4))
    first, first_bias, second, second_bias = net.get_weights()
    output = np.maximum(x @ first + first_bias, 0) @ second + second_bias
    np.testing.assert_allclose(net.predict(x, engine=engine), output, rtol=0, atol=1e-14, strict=True)
    y = output + 1e-10  # float32 could not tell these apart
    assert net.evaluate(x, y, engine=engine)["loss"] == pytest.approx(1e-20, rel=1e-4, abs=0)
    assert net.fit(x, y, BATCH, engine=engine).loss[0] == pytest.approx(1e-20, rel=1e-4, abs=0)
    assert {array.dtype.name for array in net.get_weights()} == {"float64"}


def read_only(array):
    array.flags.writeable = False
    return array


FORMS = {
    "uint8": lambda array: array.astype(np.uint8),
    "int64": lambda array: array.astype(np.int64),
    "big-endian": lambda array: array.astype(">f4"),
    "fortran": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, axis=0)[::2],
    "reversed": lambda array: array[::-1].copy()[::-1],
    "read-only": read_only,
    "list": np.ndarray.tolist,
    "frame": lambda array: pd.DataFrame(array, index=range(len(array), 0, -1)),
    "nullable frame": lambda array: pd.DataFrame(array).astype("Int64"),
    "sparse": lambda array: scipy.sparse.csc_array(array) if array.ndim == 2 else array,
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_array_gives_the_clean_result(engine, form):
    x, y = np.random.default_rng(0).integers(0, 256, (40, 4)).astype(np.float32), Y.astype(np.float32)
    given = FORMS[form](x.copy()), FORMS[form](y.copy())
    clean, net = classifier(nn.SGD(1e-4)), classifier(nn.SGD(1e-4))
    clean.fit(x, y, BATCH, engine=engine)
    net.fit(*given, BATCH, engine=engine)
    assert same_weights(net, clean)
    np.testing.assert_array_equal(net.predict(given[0], engine=engine), clean.predict(x, engine=engine))
    np.testing.assert_array_equal(given[0].toarray() if form == "sparse" else np.asarray(given[0], float), x)


def test_a_validation_fraction_of_sorted_rows_is_shuffled_and_stratified(engine):
    net, y = classifier(nn.SGD(0)), np.repeat([0, 1, 2], [100, 60, 40])
    net.set_weights([np.zeros_like(array) for array in net.get_weights()])  # always answers class 0
    position = np.arange(200) / 200  # as a weight, it makes the loss show where the rows came from
    options = {"validation_split": 0.2, "sample_weight": position}
    (epoch,) = net.fit(classes(200)[0], y, BATCH, engine=engine, **options).epochs
    assert (epoch["step"], epoch["accuracy"], epoch["val_accuracy"]) == pytest.approx((10, 0.5, 0.5))
    assert epoch["val_loss"] / np.log(3) == pytest.approx(0.5, abs=0.06)
    assert (0.8 * epoch["loss"] + 0.2 * epoch["val_loss"]) / np.log(3) == pytest.approx(position.mean())


@pytest.mark.parametrize("optimizer", [nn.Adam(beta_2=0.9), nn.SGD(momentum=0.9), nn.RMSprop(momentum=0.9)])
def test_averages_never_pass_through_denormal_numbers(engine, optimizer):
    net = nn.Network([nn.Dense(1, use_bias=False)], 1, optimizer=optimizer)
    net.fit([[1]], [5], engine=engine)
    assert all(slot.all() for slot in net.variables.slots[0])
    for _ in range(20):
        net.fit([[0]], [0], steps=50, engine=engine)
        assert all(slot == 0 or abs(slot) >= np.finfo(np.float32).tiny for slot in net.variables.slots[0])
    assert not any(slot.any() for slot in net.variables.slots[0])


def test_a_seed_fixes_weights_shuffling_and_dropout(engine):
    nets = [nn.Network([nn.Dense(8), nn.Dropout(0.5), nn.Dense(1)], 4, seed=seed) for seed in (1, 1, 2)]
    nets[2].set_weights(nets[0].get_weights())
    for net in nets:
        net.fit(*values(), BATCH, 3, engine=engine)
    assert same_weights(nets[0], nets[1]) and not same_weights(nets[0], nets[2])


def test_ctrl_c_leaves_the_weights_of_a_finished_step(engine):
    timer = threading.Timer(0.03, signal.raise_signal, [signal.SIGINT])

    class Interrupt(nn.Callback):
        def on_steps_end(self, net, history):
            if timer.ident is None:
                timer.start()

    net, replay = classifier(), classifier()
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    try:
        with pytest.raises(KeyboardInterrupt):
            net.fit(*classes(), BATCH, steps=10**9, callbacks=[Interrupt()], engine=engine)
    finally:
        signal.signal(signal.SIGINT, previous)
    replay.fit(*classes(), BATCH, steps=net.position.step, engine=engine)
    assert same_weights(net, replay)


def test_blas_never_gets_more_threads_than_cores():
    """Its threads spin while they wait, so one too many makes a fit a hundred times slower."""
    seen = []

    class Watch(nn.Callback):
        def on_steps_end(self, net, history):
            seen.extend(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    classifier().fit(*classes(), engine="numpy", threads=os.cpu_count() + 1, callbacks=[Watch()])
    assert all(threads <= os.cpu_count() for threads in seen)


def test_two_fits_at_once_on_all_cores(engine):
    x = np.random.default_rng(0).standard_normal((512, 64))

    def fit(_):
        net = nn.Network([nn.Dense(128, "relu"), nn.Dense(64)], 64)
        net.fit(x, x, 256, steps=20, engine=engine)
        return net

    alone = fit(None)
    with ThreadPoolExecutor(2) as pool:
        for net in pool.map(fit, range(2)):
            np.testing.assert_allclose(net.get_weights()[0], alone.get_weights()[0], atol=1e-6)


def test_no_home_or_cache_folder_is_needed(tmp_path):
    blocked = tmp_path / "a-file"  # nobody, not even root, can make a folder in it
    blocked.touch()
    program = (
        "from tests.ournet.small import *\n"
        "print(*(classifier().fit(*classes(), engine=name).engine for name in ('numpy', 'native')))"
    )
    folders = dict.fromkeys(["HOME", "USERPROFILE", "XDG_CACHE_HOME", "TMPDIR"], str(blocked))
    root = Path(__file__).parents[2]
    output = subprocess.check_output([sys.executable, "-c", program], env=os.environ | folders, cwd=root)
    assert output.split() == [b"numpy", b"native"]
