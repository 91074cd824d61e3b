"""Values that can be worked out on paper."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ournet as nn


def test_backpropagation_and_one_step(engine):
    net = nn.Network([nn.Dense(2), nn.ReLU(), nn.Dense(1)], 2, optimizer=nn.SGD(0.25))
    net.set_weights([[[1, -1], [2, 0]], [0, 0.5], [[3], [4]], [1]])
    x, z = [[1, 2]], [14]

    found = net.backpropagate(x, z)
    assert [output.tolist() for output in found.outputs] == [[[5, -0.5]], [[5, 0]], [[16]]]
    assert found.loss == (16 - 14) ** 2
    assert [delta.tolist() for delta in found.deltas] == [[[12, 0]], [[12, 16]], [[4]]]
    gradients = [[array.tolist() for array in layer] for layer in found.gradients]
    assert gradients == [[[[12, 0], [24, 0]], [12, 0]], [], [[[20], [0]], [4]]]

    net.fit(x, z, engine=engine)
    assert [array.tolist() for array in net.get_weights()] == [
        [[-2, -1], [-4, 0]],
        [-3, 0.5],
        [[-2], [4]],
        [0],
    ]


@pytest.mark.parametrize("fuse", [True, False])
def test_both_softmax_paths_show_the_same_deltas(fuse):
    net = nn.Network([nn.Dense(2), nn.Softmax()], 1, nn.CrossEntropy(fuse=fuse), dtype="float64")
    net.set_weights([[[np.log(3), 0]], [0, 0]])
    found = net.backpropagate([[1]], [1])
    assert_allclose(found.outputs[1], [[0.75, 0.25]])
    assert_allclose(found.loss, np.log(4))
    assert_allclose(found.deltas, [[[0.75, -0.75]], [[0, -4]]])  # y − z, and −z / y


@pytest.mark.parametrize(
    ("optimizer", "expected"),
    [
        (nn.SGD(0.25), 0.25),  # 1 → 0.5 → 0.25
        (nn.SGD(0.25, momentum=0.5), 0),  # the velocity is −0.5, then −0.25 − 0.25
        (nn.SGD(0.25, momentum=0.5, nesterov=True), -0.0625),  # 1 → 0.25 → 0.25 − 0.1875 − 0.125
        (nn.SGD(0.25, clipvalue=1), 0.5),
        (nn.SGD(0.25, normalize_columns=True), 0.5),
        (nn.SGD(0.25, weight_decay=1), 0.0625),  # each step keeps 1 − 0.25 − 0.5
        (nn.SGD(nn.ExponentialDecay(0.25, 1, 0.5)), 0.375),
        (nn.Adagrad(0.5, 0), 0.5 - 0.5 / 5**0.5),
        (nn.RMSprop(0.25, rho=0.75), 0.5 - 0.25 / 1),  # the mean square is 1 both times
        (nn.Adam(0.5, 0.5, 0.5), 0.5 - 0.5 * (4 / 3) / 2**0.5),  # corrected means: 4/3, and 2 for squares
    ],
)
def test_two_steps_down_w_squared(optimizer, expected):
    net = nn.Network([nn.Dense(1, use_bias=False)], 1, optimizer=optimizer, dtype="float64")
    net.set_weights([[[1]]])
    net.fit([[1]], [0], steps=2)
    assert_allclose(net.get_weights()[0], [[expected]], atol=1e-6)


def test_a_convolution_is_not_flipped():
    net = nn.Network([nn.Conv2D(1, 2, use_bias=False), nn.Flatten()], (2, 3, 1))
    net.set_weights([np.reshape([1000, 100, 10, 1], (2, 2, 1, 1))])
    assert net.predict([[[1, 2, 3], [4, 5, 6]]]).tolist() == [[1245, 2356]]


def test_a_zero_column_and_a_zero_row_stay_zero_under_the_stabilisers(engine):
    layers = [nn.Dense(2, "relu"), nn.UnitNormalization(), nn.Rescaling(10), nn.Dense(1)]
    net = nn.Network(layers, 1, optimizer=nn.SGD(0.5, normalize_columns=True))
    net.set_weights([[[-1, -1]], [0, 0], [[1], [1]], [0]])
    net.fit([[1]], [1], engine=engine)
    assert [array.tolist() for array in net.get_weights()] == [[[-1, -1]], [0, 0], [[1], [1]], [1]]
