"""Initial weights against SciPy's distributions, with the variances of the original papers."""

import numpy as np
import pytest
from scipy import stats

import ournet as nn


@pytest.mark.parametrize("form", ["uniform", "normal"])
@pytest.mark.parametrize("rule", ["glorot", "he", "lecun"])
@pytest.mark.parametrize("convolution", [False, True])
def test_distribution(rule, form, convolution):
    name = f"{rule}_{form}"
    if convolution:
        layer, shape, fan_in, fan_out = nn.Conv2D(100, (2, 3), kernel_initializer=name), (2, 3, 40), 240, 600
    else:
        layer, shape, fan_in, fan_out = nn.Dense(80, kernel_initializer=name), (300,), 300, 80
    kernel, bias = nn.Network([layer, nn.Flatten()], shape, dtype="float64").get_weights()
    variance = {"glorot": 2 / (fan_in + fan_out), "he": 2 / fan_in, "lecun": 1 / fan_in}[rule]
    expected = stats.uniform(-1, 2) if form == "uniform" else stats.truncnorm(-2, 2)
    sample = kernel.ravel() * expected.std() / np.sqrt(variance)
    assert stats.kstest(sample, expected.cdf).pvalue > 0.001
    assert np.abs(sample).max() == pytest.approx(expected.support()[1], rel=0.005)
    assert not bias.any()


def test_a_seed_gives_one_start_in_both_precisions_and_each_layer_its_own():
    single, double = (nn.Network([nn.Dense(4)] * 2, 4, dtype=d).get_weights() for d in ("float32", "float64"))
    np.testing.assert_array_equal(single[0], double[0].astype(np.float32))
    assert not np.array_equal(single[0], single[2])
