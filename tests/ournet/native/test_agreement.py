"""The native engine against the NumPy engine, which the other tests hold to Keras."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import ournet as nn
from ournet import SGD, Dense
from ournet.data.reading import Rows
from ournet.engines.native import program, runtime
from ournet.engines.native.sparsity import constant_row
from tests.cases import CASES, MNIST, SINE, Case
from tests.ournet.native.agreement import assert_engines_agree, results
from tests.ournet.native.random_models import random_job

pytestmark = pytest.mark.filterwarnings("ignore:.*padding will change the result")


def mostly_constant(rng, rows, width, density):
    return rng.standard_normal((rows, width)) * (rng.random((rows, width)) < density) + rng.normal(size=width)


@pytest.mark.parametrize("name", CASES)
def test_every_part(name):
    case = CASES[name]
    weights = np.random.default_rng(0).uniform(0, 2, 45)
    assert_engines_agree(case, *case.data(45), batch_size=16, steps=20, threads=2, sample_weight=weights)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.optimizer != Case().optimizer])
@pytest.mark.parametrize(("batch_size", "threads"), [(1, 1), (40, 2)])
def test_every_update_rule_on_kernels_with_one_input_or_one_output(name, batch_size, threads):
    layers = Dense(19, "tanh"), Dense(1, kernel_regularizer=nn.L1L2(0.01, 0.02)), Dense(5, "tanh"), Dense(1)
    case = Case(layers, (1,), optimizer=CASES[name].optimizer)
    assert_engines_agree(case, *case.data(45), batch_size=batch_size, steps=6, threads=threads)


def test_calls_of_many_lengths_do_not_disturb_each_other():
    net, (x, _) = SINE.network("float64"), SINE.data(20_000)
    expected = net.predict(x, engine="numpy")
    for rows in (20_000, 3, 5000, 20_000, 8193, 2, 16_384):
        np.testing.assert_allclose(net.predict(x[-rows:], engine="native"), expected[-rows:], atol=1e-12)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_reports_networks(dtype):
    assert_engines_agree(SINE, *SINE.data(1000), dtype, batch_size=100, steps=20, shuffle=False)
    x, y = MNIST.data(1000)
    x = mostly_constant(np.random.default_rng(0), 1000, 784, 0.2)
    assert_engines_agree(MNIST, x, y, dtype, batch_size=500, steps=3, shuffle=False)


SIZES = st.one_of(st.integers(1, 40), st.integers(41, 300), st.sampled_from([64, 128, 256]))
EXTRAS = [(), (), (nn.Dropout(0.3),), (nn.BatchNormalization(epsilon=0.1),)]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    inputs=SIZES,
    hidden=st.lists(
        st.tuples(SIZES, st.sampled_from(["relu", "sigmoid", "tanh"]), st.sampled_from(EXTRAS)), max_size=4
    ),
    outputs=st.integers(1, 20),
    optimizer=st.sampled_from([SGD(0.01), SGD(0.01, 0.9, global_clipnorm=1), nn.Adam(epsilon=1e-3)]),
    batch_size=st.one_of(st.integers(1, 4), SIZES),
    rows=st.integers(1, 500),
    density=st.sampled_from([0, 0.02, 0.2, 1]),
    threads=st.integers(1, 5),
    shuffle=st.booleans(),
)
def test_random_dense_networks(
    inputs, hidden, outputs, optimizer, batch_size, rows, density, threads, shuffle
):
    layers = [layer for width, activation, extra in hidden for layer in (Dense(width, activation), *extra)]
    case = Case((*layers, Dense(outputs)), (inputs,), optimizer=optimizer)
    if outputs > 5:
        case = replace(case, layers=(*case.layers, nn.Softmax()), loss=nn.CrossEntropy())
    assume(min(batch_size, rows) > 1 or not any(extra == EXTRAS[-1] for _, _, extra in hidden))
    x, y = mostly_constant(np.random.default_rng(rows), rows, inputs, density), case.data(rows)[1]
    assert_engines_agree(case, x, y, batch_size=batch_size, steps=4, threads=threads, shuffle=shuffle)


@pytest.mark.parametrize("seed", range(24))
def test_random_models_of_all_layers(seed):
    case, x, y, options = random_job(seed)
    assert_engines_agree(case, x, y, **options)


PAIRS = st.tuples(st.integers(1, 3), st.integers(1, 3))
PADDINGS = st.sampled_from(["valid", "same"])


@settings(max_examples=15, derandomize=True, deadline=None)
@given(
    image=st.tuples(st.integers(9, 14), st.integers(9, 14), st.sampled_from([1, 3, 8])),
    convolution=st.builds(nn.Conv2D, st.sampled_from([1, 5, 16, 64]), PAIRS, PAIRS, PADDINGS),
    pooling=st.builds(
        lambda kind, *rest: kind(*rest),
        st.sampled_from([nn.MaxPooling2D, nn.AveragePooling2D]),
        PAIRS,
        PAIRS,
        PADDINGS,
    ),
    batch_size=st.integers(1, 20),
    threads=st.integers(1, 3),
)
def test_random_convolutional_networks(image, convolution, pooling, batch_size, threads):
    layers = convolution, nn.ReLU(), pooling, nn.Conv2D(4, 2, padding="same"), nn.Flatten(), Dense(2)
    case = Case(layers, image, optimizer=SGD(0.001))
    assert_engines_agree(case, *case.data(25), batch_size=batch_size, steps=3, threads=threads)


@pytest.mark.parametrize("batch_size", [1, 40, 700])
def test_wide_layers_that_need_several_strips_and_blocks(batch_size):
    case = Case((Dense(1030, "relu"), Dense(520, "relu"), Dense(3)), (600,), optimizer=SGD(0.001))
    assert_engines_agree(case, *case.data(700), batch_size=batch_size, steps=2, threads=2)


@pytest.mark.parametrize("threads", [1, 2, 3])
@pytest.mark.parametrize("non_zero", [0, 1, 7, 9, 4500])
def test_one_row_of_a_large_kernel_with_any_number_of_zeros(non_zero, threads):
    net = Case((Dense(101, "relu"), Dense(130, "tanh"), Dense(3)), (4500,)).network("float64")
    net.set_weights([array + 0.01 for array in net.get_weights()])
    rng, x = np.random.default_rng(0), np.zeros((1, 4500))
    x[0, rng.permutation(4500)[:non_zero]] = rng.standard_normal(non_zero)
    for _ in range(2):  # the second call takes the short way
        found = net.predict(x, engine="native", threads=threads)
        np.testing.assert_allclose(found, net.predict(x, engine="numpy"), atol=1e-12)


def test_a_few_images_meet_a_large_convolution_kernel():
    case = Case((nn.Conv2D(70, 1), nn.Conv2D(80, 3), nn.Flatten(), Dense(2)), (4, 4, 2), optimizer=SGD(0.001))
    assert_engines_agree(case, *case.data(6), batch_size=2, steps=3, threads=2)


def test_one_outlier_does_not_become_the_constant_row():
    x = mostly_constant(np.random.default_rng(0), 200, 784, 0.1)
    blank = np.median(x, axis=0)
    x[0, 0], x[:, 1], blank[1] = -99999, 1e6, 0
    model = MNIST.network().model
    np.testing.assert_array_equal(constant_row(model, Rows("x", x, (784,), model.dtype), 100), blank)
    dense = np.random.default_rng(0).random((200, 784))
    assert constant_row(model, Rows("x", dense, (784,), model.dtype), 100) is None


def test_data_that_is_converted_as_it_is_used(tmp_path):
    case = Case((Dense(40, "tanh"), Dense(3)), (70,), optimizer=SGD(1e-3))
    x = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.uint8, (300, 70))
    x[:] = np.random.default_rng(0).random(x.shape) < 0.1
    assert_engines_agree(case, x, case.data(300)[1], batch_size=64, steps=12, threads=2)


@pytest.mark.parametrize(("inputs", "batch_size"), [(65, 65), (131, 67), (97, 128)])
def test_sparse_data_with_odd_sizes(inputs, batch_size):
    case = Case((Dense(230, "tanh"), Dense(3)), (inputs,), optimizer=SGD(0.001))
    x = mostly_constant(np.random.default_rng(0), 200, inputs, 0.1)
    assert constant_row(case.network().model, Rows("x", x, (inputs,), x.dtype), batch_size) is not None
    assert_engines_agree(case, x, case.data(200)[1], batch_size=batch_size, steps=4, threads=2)


@pytest.mark.parametrize("seed", range(24, 32))
def test_the_tasks_of_a_phase_may_run_in_either_order(monkeypatch, seed):
    """If one read or overwrote what another writes, which is a race, the two orders would differ."""
    case, x, y, options = random_job(seed)
    options["threads"] = 2 + seed % 2
    monkeypatch.setattr(runtime.Helper, "wake", lambda helper: None)
    forwards, packed = results(case, x, y, "native", "float32", **options), program.packed
    monkeypatch.setattr(program, "packed", lambda memory, phases: packed(memory, [p[::-1] for p in phases]))
    np.testing.assert_equal(results(case, x, y, "native", "float32", **options), forwards)
