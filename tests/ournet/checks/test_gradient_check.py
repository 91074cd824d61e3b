"""`check_gradients` passes what is right and names what is wrong."""

import numpy as np
import pytest

import ournet as nn
from tests.cases import CASES


@pytest.mark.parametrize("name", CASES)
def test_every_built_in_derivative_passes(name):
    model = CASES[name].network().model
    checks = [*zip(model.layers, model.shapes, strict=False), (model.loss, (3,)), (model.trained_loss, (3,))]
    for part, shape in checks + [(penalty, (3,)) for *_, penalty in model.penalties]:
        assert max(nn.check_gradients(part, shape).values()) < 1e-6


def broken(kind, method, change, *arguments):
    def wrong(self, *args):
        return change(getattr(kind, method)(self, *args))

    return type("Broken", (kind,), {method: wrong})(*arguments)


@pytest.mark.parametrize(
    ("part", "message"),
    [
        (broken(nn.Tanh, "chain", lambda right: right * 1.0001), r"Broken\.backward gives"),
        (broken(nn.Tanh, "chain", lambda right: right * np.nan), "gives nan"),
        (broken(nn.Dense, "backward", np.negative, 5), r"Broken\.backward gives"),
        (broken(nn.Dense, "gradients", lambda right: (right[0].T, right[1]), 5), r"gradients\[0\] gives"),
        (broken(nn.Dense, "gradients", lambda right: (right[0].T, right[1]), 3), r"\(3, 5\).*\(5, 3\)"),
        (broken(nn.Dense, "gradients", lambda right: (right[0], right[1] / 4), 3), r"gradients\[1\] gives"),
        (broken(nn.Dense, "gradients", lambda right: right[:1], 3), "1 arrays for 2 parameters"),
        (broken(nn.MeanSquaredError, "gradient", lambda right: right / 2), r"Broken\.gradient gives"),
        (broken(nn.L2, "gradient", lambda right: right / 2), r"Broken\.gradient gives"),
    ],
)
def test_a_wrong_derivative_is_named(part, message):
    with pytest.raises(nn.GradientError, match=message):
        nn.check_gradients(part)


def test_the_misprint_in_equation_21_is_caught():
    class Misprinted(nn.Softmax):
        def chain(self, delta, x, y):
            return delta * x - (delta * y).sum(axis=-1, keepdims=True) * y

    with pytest.raises(nn.GradientError):
        nn.check_gradients(Misprinted())


def test_a_loss_with_targets_of_another_width():
    class Gaussian(nn.Loss):
        """The outputs are a mean and a log deviation."""

        def value(self, output, target):
            return (output[:, 1:] + ((target - output[:, :1]) * np.exp(-output[:, 1:])) ** 2 / 2).sum(axis=1)

        def gradient(self, output, target):
            z = (target - output[:, :1]) * np.exp(-output[:, 1:])
            return np.concatenate([-z * np.exp(-output[:, 1:]), 1 - z**2], axis=1)

    assert nn.check_gradients(Gaussian(), (2,), target_shape=(1,))["gradient"] < 1e-6
    with pytest.raises(nn.GradientError):
        nn.check_gradients(broken(Gaussian, "gradient", np.fliplr), (2,), target_shape=(1,))


def test_a_layers_penalty_is_checked_with_it():
    class Halved(nn.L2):
        def gradient(self, param):
            return super().gradient(param) / 2

    with pytest.raises(nn.GradientError, match=r"Halved\.gradient"):
        nn.check_gradients(nn.Dense(2, kernel_regularizer=Halved()), 3)
