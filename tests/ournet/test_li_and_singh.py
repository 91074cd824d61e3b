"""`neural_network`, the function of Li and Singh (2017)."""

from itertools import pairwise

import numpy as np
import pytest

from ournet import neural_network


def problem(*sizes, dtype=np.float64):
    """Read-only, so that a write to any argument fails."""
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((9, sizes[0])), np.eye(sizes[-1])[rng.integers(0, sizes[-1], 9)]
    weight = [rng.standard_normal(shape).astype(dtype) for shape in pairwise(sizes)]
    bias = [rng.standard_normal(size).astype(dtype) for size in sizes[1:]]
    for array in (x, y, *weight, *bias):
        array.flags.writeable = False
    return x, y, weight, bias


def plain_loss(x, y, weight, bias, activation, normalize_hidden):
    for kernel, offset in zip(weight[:-1], bias, strict=False):
        x = x @ kernel + offset
        x = np.maximum(x, 0) if activation else 1 / (1 + np.exp(-x))
        if normalize_hidden:
            x = 10 * x / np.linalg.norm(x, axis=1, keepdims=True)
    powers = np.exp(x @ weight[-1] + bias[-1])
    return -np.mean(np.log((powers * y).sum(axis=1) / powers.sum(axis=1)))


def test_one_layer_is_softmax_regression():
    x, y, (kernel,), (offset,) = arguments = problem(4, 3)
    powers = np.exp(x @ kernel + offset)
    error = powers / powers.sum(axis=1, keepdims=True) - y
    _, weight, bias = neural_network(*arguments, 0.5, 0)
    np.testing.assert_allclose(weight, [kernel - 0.5 * x.T @ error / 9], atol=1e-14)
    np.testing.assert_allclose(bias, [offset - 0.5 * error.mean(axis=0)], atol=1e-14)


@pytest.mark.parametrize("normalize_hidden", [False, True])
@pytest.mark.parametrize("activation", [0, 1])
def test_the_step_goes_down_the_slope_of_the_loss_before_it(activation, normalize_hidden):
    x, y, weight, bias = problem(4, 8, 7, 3)
    loss, new_weight, new_bias = neural_network(
        x, y, weight, bias, 0.5, activation, normalize_hidden=normalize_hidden
    )
    assert loss == pytest.approx(plain_loss(x, y, weight, bias, activation, normalize_hidden), abs=1e-12)

    old, rng = weight + bias, np.random.default_rng(1)
    direction = [rng.standard_normal(array.shape) for array in old]

    def loss_at(distance):
        moved = [array + distance * way for array, way in zip(old, direction, strict=True)]
        return plain_loss(x, y, moved[:3], moved[3:], activation, normalize_hidden)

    slope = sum(
        np.vdot(a - b, way) / 0.5 for a, b, way in zip(old, new_weight + new_bias, direction, strict=True)
    )
    assert slope == pytest.approx((loss_at(1e-6) - loss_at(-1e-6)) / 2e-6, rel=1e-6)


def test_with_normalised_columns_each_moves_by_the_step_size():
    x, y, weight, bias = problem(4, 5, 3)
    _, new_weight, _ = neural_network(x, y, weight, bias, 0.25, 0, normalize_columns=True)
    for old, new in zip(weight, new_weight, strict=True):
        np.testing.assert_allclose(np.linalg.norm(new - old, axis=0), 0.25)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_dtypes_and_shapes_come_back_as_given(dtype):
    x, y, weight, bias = problem(4, 5, 3, dtype=dtype)
    bias = [array[None] for array in bias]
    _, new_weight, new_bias = neural_network(x, y, weight, bias, 0.1, 1)
    assert [(a.dtype, a.shape) for a in new_weight + new_bias] == [(a.dtype, a.shape) for a in weight + bias]


def test_mistakes_are_named():
    x, y, weight, bias = problem(4, 5, 3)
    with pytest.raises(ValueError, match="activation"):
        neural_network(x, y, weight, bias, 0.1, 2)
    with pytest.raises(ValueError, match="2 and 1"):
        neural_network(x, y, weight, bias[:1], 0.1, 1)
    with pytest.raises(ValueError, match=r"\(3, 5\)"):
        neural_network(x, y, [weight[0], weight[1].T], bias, 0.1, 1)
