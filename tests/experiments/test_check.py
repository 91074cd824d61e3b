"""Mistakes are planted in the text of the shipped example, and Keras is the judge."""

from pathlib import Path

import numpy as np
import pytest

from experiments.check.cli import main
from experiments.contenders import Task, Unsupported, find
from ournet import SGD, Adam, CrossEntropy, Dense, Dropout, Huber, MeanSquaredError, Network

EXAMPLE = Path(__file__).parents[2] / "examples" / "my_net.py"
PASS_BACK = "            if i > 0:\n                delta = delta @ self.kernels[i].T\n"
UPDATE = "            self.kernels[i] -= rate * kernel_gradient\n"
START = "        self.net = MyNet("

SUM = {"2 * error / error.size": "2 * error / error.shape[1]", "(output - y) / len(y)": "output - y"}
HALF = {"2 * error": "error"}
EARLY = {PASS_BACK + UPDATE: UPDATE + PASS_BACK}
RAVEL = {"error = output - y": "error = output - y.squeeze()"}


@pytest.fixture
def check(tmp_path, capsys, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def run(edits, *options):
        text = EXAMPLE.read_text()
        for old, new in edits.items():
            assert text.count(old) == 1
            text = text.replace(old, new)
        (tmp_path / "net.py").write_text(text)
        status = main([str(tmp_path / "net.py"), *options])
        return status, "".join(capsys.readouterr())

    return run


def causes(output):
    named = {line.split(": ")[1] for line in output.splitlines() if line.startswith("  cause: ")}
    return named - {"shapes that do not fit"}  # what a transposed kernel raises unless it is square


def test_the_correct_network_passes(check):
    status, output = check({})
    assert status == 0
    assert "PASSED: net.py agrees with Keras on 4 of 4 models" in output


@pytest.mark.parametrize(
    ("edits", "place", "names"),
    [
        (SUM, "step 1, layer 3, kernel update", {"sum for mean"}),
        ({"np.mean(error**2)": "np.sum(error**2)"}, "step 1, loss", {"sum for mean"}),
        ({"error.size": "len(y)"}, "step 1, layer 3, kernel update", {"sum for mean"}),
        (HALF, "step 1, layer 3, kernel update", {"a missing factor 2"}),
        ({"error = output - y": "error = y - output"}, "step 1, layer 3, kernel update", {"a wrong sign"}),
        ({"biases[i] -=": "biases[i] +="}, "step 1, layer 3, bias update", {"a wrong sign"}),
        ({"@ kernel +": "@ kernel.T +"}, "step 1, layer 1, output", {"a transposed kernel"}),
        ({"kernels[i].T": "kernels[i]"}, "step 1, layer 2, kernel update", {"a transposed kernel"}),
        (
            {"outputs[i].T @ delta": "delta.T @ outputs[i]"},
            "step 1, layer 3, kernel update",
            {"a transposed kernel"},
        ),
        (
            {"MyNet(kernels": "MyNet([k.T for k in kernels]"},
            "before step 1, layer 1, kernel",
            {"a transposed kernel"},
        ),
        ({"rate * bias_gradient": "0"}, "step 1, layer 3, bias update", {"a bias never updated"}),
        (EARLY, "step 1, layer 2, kernel update", {"weights updated before their delta was passed back"}),
        (RAVEL, "step 1, exception: ValueError at net.py, line", {"targets broadcast to n x n"}),
        (
            RAVEL | {"2 * error / error.size": "(2 * error / error.size).reshape(*y.shape, -1).sum(axis=2)"},
            "step 1, loss",
            {"targets broadcast to n x n"},
        ),
        ({"kernel + bias))": "kernel))"}, "step 1, layer 1, output", {"a bias never added"}),
        (
            {" * derivative(outputs[i + 1])": ""},
            "step 1, layer 2, kernel update",
            {"a missing activation derivative"},
        ),
        (
            {"-= rate * bias_gradient": "= self.biases[i] - rate * delta[:, :1]"},
            "step 1, layer 1, bias: yours has shape",
            {"a bias gradient not summed over the rows"},
        ),
        ({"delta.sum(": "delta.mean("}, "step 1, layer 3, bias update", {"a mean taken twice"}),
        ({"= learning_rate": "= 0.01"}, "step 1, layer 3, kernel update", {"a wrong factor"}),
        ({"axis=1)))": "axis=1) + 1e-7))"}, "step 1, loss", {"a very small difference"}),
        (
            {
                "= kernels, biases\n": "= kernels, biases\n        self.sums = [0] * len(kernels)\n",
                PASS_BACK: f"{PASS_BACK}            self.sums[i] += kernel_gradient\n",
                "rate * kernel_gradient": "rate * self.sums[i]",
            },
            "step 2, layer 3, kernel update",
            {"gradients carried over"},
        ),
        (
            EARLY | {"2 * error": "-error"},
            "step 1, layer 3, kernel update",
            {"weights updated before their delta was passed back", "a missing factor 2", "a wrong sign"},
        ),
        (
            {"a * (1 - a)": "a * (1 + a)"},
            "step 1, layer 2, kernel update",
            {"none of the usual mistakes; start from the place above"},
        ),
    ],
)
def test_a_planted_mistake_is_located_and_named(check, edits, place, names):
    status, output = check(edits)
    assert status == 1
    assert output.split("first difference: ")[1].startswith(place)
    assert causes(output) == names


def test_nan_never_passes(check):
    assert check({"return loss": "return np.nan"})[0] == 1


def test_a_model_may_be_declined_and_one_output_is_enough(check):
    decline = f"        if loss != 'mse':\n            raise NotImplementedError('only mse')\n{START}"
    status, output = check({START: decline, "(x)[1:]": "(x)[-1]"})
    assert (status, output.count("skipped: only mse")) == (0, 2)


def test_a_model_of_the_users_choice(check):
    status, output = check(HALF, "--sizes", "2,11,3", "--activations", "tanh,sigmoid", "--steps", "1")
    assert output.startswith("2 -> 11 tanh -> 3 sigmoid, mse")
    assert (status, causes(output)) == (1, {"a missing factor 2"})


@pytest.mark.parametrize(
    ("edits", "options", "message"),
    [
        ({"class Adapter": "class Other"}, [], "needs a class Adapter"),
        ({"import numpy as np": "import numpy as"}, [], "SyntaxError"),
        ({"return loss": "return"}, [], "Adapter.step must return"),
        ({", self.net.biases": ""}, [], "Adapter.weights must return"),
        ({START: f"        raise NotImplementedError\n{START}"}, [], "skipped every model"),
        ({}, ["--steps", "0"], "--steps must be"),
        ({}, ["--sizes", "3,2"], "--activations must be 1 of"),
        ({}, ["--sizes", "99999,99999", "--activations", "relu"], "the limit is"),
    ],
)
def test_what_cannot_be_checked_is_one_line(check, edits, options, message):
    status, output = check(edits, *options)
    assert status == 2
    assert message in output.splitlines()[-1]


def test_as_a_contender_it_does_the_same_work():
    def network():
        layers = [Dense(5, activation="tanh"), Dense(3, activation="softmax")]
        return Network(
            layers, input_shape=(4,), loss=CrossEntropy(), optimizer=SGD(0.1), seed=3, dtype="float64"
        )

    x, y = np.random.default_rng(0).normal(size=(20, 4)), np.eye(3)[np.arange(20) % 3]
    trainer = find(str(EXAMPLE)).load()(Task(network(), x, y, batch_size=8, steps=10, shuffle=True, seed=3))
    twin = network()
    history = twin.fit(x, y, batch_size=8, steps=10, engine="numpy", verbose=False)
    np.testing.assert_allclose(trainer.train().loss, history.loss, rtol=1e-12)
    np.testing.assert_allclose(trainer.predict(x), twin.predict(x, engine="numpy"), rtol=1e-12)


@pytest.mark.parametrize(
    ("layers", "loss", "optimizer", "message"),
    [
        ([Dense(1), Dropout(0.5)], MeanSquaredError(), SGD(), "Dropout"),
        ([Dense(1, use_bias=False)], MeanSquaredError(), SGD(), "bias"),
        ([Dense(1)], Huber(), SGD(), "Huber"),
        ([Dense(1)], MeanSquaredError(), SGD(momentum=0.9), "plain SGD"),
        ([Dense(1)], MeanSquaredError(), Adam(), "plain SGD"),
    ],
)
def test_as_a_contender_it_never_approximates_a_model(layers, loss, optimizer, message):
    net = Network(layers, input_shape=(1,), loss=loss, optimizer=optimizer)
    with pytest.raises(Unsupported, match=message):
        find(str(EXAMPLE)).load()(Task(net, np.zeros((2, 1)), np.zeros((2, 1)), 2, 1))
