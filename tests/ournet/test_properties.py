"""What must hold for any input."""

import json

import numpy as np
import pytest
import scipy.signal
import scipy.special
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import ournet as nn
from ournet import special
from ournet.clipping import clip_by_norm
from ournet.data.batches import Batches, Position
from ournet.saving.description import describe, rebuild
from ournet.support.randomness import step_keys
from tests.cases import CASES, Case
from tests.differences import assert_gradients_match_differences

quick = settings(derandomize=True, deadline=None, max_examples=30, database=None)
sizes = st.integers(1, 4)
pairs = st.tuples(sizes, sizes)
matrices = arrays(np.float64, pairs, elements=st.floats(-1e4, 1e4) | st.floats(-10, 10))
SMOOTH = [
    nn.Sigmoid(),
    nn.Tanh(),
    nn.Softmax(),
    nn.GELU(),
    nn.SiLU(),
    nn.ELU(),
    nn.Dropout(0.3),
    nn.BatchNormalization(),
]


@quick
@given(matrices, st.sampled_from([np.float32, np.float64]))
def test_special_functions_match_scipy_without_overflow(x, dtype):
    x, tolerance = x.astype(dtype), 100 * np.finfo(dtype).eps
    exact = x.astype(float)
    for ours, expected in [
        (special.sigmoid, scipy.special.expit(exact)),
        (special.normal_cdf, scipy.special.ndtr(exact)),
        (special.softmax, scipy.special.softmax(exact, axis=-1)),
        (special.log_softmax, scipy.special.log_softmax(exact, axis=-1)),
    ]:
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            np.testing.assert_allclose(ours(x), expected.astype(dtype), tolerance, tolerance, strict=True)


@quick
@given(
    st.lists(st.tuples(sizes, st.sampled_from(SMOOTH)), max_size=3), sizes, st.integers(3, 6), st.booleans()
)
def test_any_stack_matches_central_differences(hidden, inputs, rows, fuse):
    layers = [layer for units, after in hidden for layer in (nn.Dense(units), after)]
    case = Case((*layers, nn.Dense(3, "softmax")), (inputs,), nn.CrossEntropy(fuse=fuse))
    assert_gradients_match_differences(case.network(), *case.data(rows), probes=2)


@quick
@given(
    st.sampled_from(["conv", nn.MaxPooling2D, nn.AveragePooling2D]),
    pairs,
    pairs,
    st.sampled_from(["valid", "same"]),
)
def test_any_window_has_the_right_derivative(kind, size, strides, padding):
    layer = nn.Conv2D(2, size, strides, padding) if kind == "conv" else kind(size, strides, padding)
    assert max(nn.check_gradients(layer, (4, 5, 2), rows=1).values()) < 1e-6


@quick
@given(pairs, pairs)
def test_convolution_is_scipys_correlation(size, strides):
    net = nn.Network([nn.Conv2D(1, size, strides), nn.Flatten()], (6, 5, 2), dtype="float64")
    image = np.random.default_rng(0).standard_normal((6, 5, 2))
    expected = scipy.signal.correlate(image, net.get_weights()[0][..., 0], "valid")[
        :: strides[0], :: strides[1]
    ]
    np.testing.assert_allclose(net.predict([image])[0], expected.ravel(), atol=1e-12)


@quick
@given(st.lists(matrices, min_size=1, max_size=3), st.floats(0.01, 100))
def test_clipping_keeps_the_direction_and_bounds_the_norm(gradients, limit):
    before, after = (
        np.concatenate(group, axis=None) for group in (gradients, clip_by_norm(gradients, limit))
    )
    norm = np.linalg.norm(before)
    np.testing.assert_allclose(after, before if norm <= limit else before / norm * limit, atol=1e-12)


@quick
@given(st.integers(1, 30), st.integers(1, 40), st.booleans())
def test_each_epoch_holds_each_row_once(rows, batch_size, shuffle):
    per_epoch = -(-rows // batch_size)
    chunk = Batches(rows, batch_size, shuffle, 0, None).chunk(Position(), 3 * per_epoch)
    assert (np.sort(chunk.order.reshape(3, rows)) == np.arange(rows)).all()
    assert chunk.epoch_ends == [per_epoch, 2 * per_epoch, 3 * per_epoch]
    assert 1 <= np.diff(chunk.bounds).min() <= np.diff(chunk.bounds).max() <= batch_size


@quick
@given(st.floats(0.1, 0.9), st.integers(0, 2**64))
def test_dropout_drops_its_share_independently_by_step_and_layer(rate, seed):
    ones, (key, next_key) = np.ones((200, 100)), step_keys(seed, np.arange(2))
    modes = [nn.Mode(True, (), key, 0), nn.Mode(True, (), next_key, 0), nn.Mode(True, (), key, 1)]
    first, *others = (nn.Dropout(rate).forward(ones, (), mode)[0] for mode in modes)
    assert np.unique(first) == pytest.approx([0, 1 / (1 - rate)])
    assert np.mean(first == 0) == pytest.approx(rate, abs=0.02)
    for other in (*others, np.roll(first, 1)):
        assert np.mean((first == 0) & (other == 0)) == pytest.approx(rate**2, abs=0.02)


@pytest.mark.parametrize("name", CASES)
def test_every_part_survives_json_and_keeps_float32(name):
    for part in CASES[name].parts():
        assert rebuild(json.loads(json.dumps(describe(part)))) == part
    net = CASES[name].network("float32")
    found = net.backpropagate(*CASES[name].data(4))
    assert {array.dtype.name for array in (found.loss, *found.outputs, *found.deltas)} == {"float32"}
