"""Right networks pass in any convention; planted mistakes are located and named."""

import re

import numpy as np
import pytest

from experiments.check.cases import MODELS, Case
from experiments.check.cli import report
from experiments.contenders.user_file import LOSSES, UserNetwork, find_adapter, run_file
from ournet import SGD, Dense, Network
from tests.experiments.check.files import ADAM_EXAMPLE, EXAMPLE, TEXTBOOK

PASS_BACK = "            if i > 0:\n                delta = delta @ self.kernels[i].T\n"
UPDATE = "            self.kernels[i] -= rate * kernel_gradient\n"
START, TRAIN = (
    "        self.net = MyNet(",
    "return self.net.train(x, y, self.loss_function, self.learning_rate)",
)
MSE, DIVIDE = "np.mean(error**2), 2 * error / error.size", "(output - y) / len(y)"
EARLY = {PASS_BACK + UPDATE: UPDATE + PASS_BACK}
RAVEL = {"error = output - y": "error = output - y.squeeze()"}
FLOAT32 = {
    "= kernels, biases\n": "= ([w.astype('f') for w in ws] for ws in (kernels, biases))\n",
    "[x]": "[x.astype('f')]",
}
EACH_ROW = "return np.mean([self.net.train(a[None], b[None], self.loss_function, {}) for a, b in zip(x, y)])"
FIRST_SIZE = "self.n = getattr(self, 'n', len(x))\n        share = len(x) / self.n\n        return {}"
FEW = MODELS[:5]


def causes(verdict):
    return {name for finding in verdict.having("wrong") for name in finding.summary.split("; ") if name}


def text(verdict):
    return "\n".join(report(verdict))


@pytest.mark.parametrize("source", [EXAMPLE, ADAM_EXAMPLE])
def test_the_examples_pass_and_agree_with_keras(check, source):
    verdict = check({}, source, steps=20)
    assert verdict.word == "PASSED"
    assert not re.search("remark|learning_rate", text(verdict))
    assert len(verdict.findings) == (19 if source == EXAMPLE else 19 + 6 + 3)


@pytest.mark.parametrize(
    ("edits", "told"),
    [
        ({MSE: "0.5 * np.sum(error**2), error"}, "your rate * rows * outputs / 2 (38.5 times"),
        ({MSE: "np.sum(error**2), 2 * error"}, "the squared error, summed over rows and outputs"),
        ({MSE: "0.5 * np.mean(error**2), error / error.size"}, "your rate / 2 ("),
        ({MSE: "np.sum(error**2) / len(y), 2 * error / len(y)"}, "your rate * outputs ("),
        ({MSE: "np.sum(error**2) / 32, error / 16"}, "0.2188 times the squared error, summed over rows"),
        ({"-np.mean(np.log": "-np.sum(np.log", DIVIDE: "output - y"}, "cross-entropy, summed over rows"),
        ({"axis=1))), ": "axis=1))) / y.shape[1], ", DIVIDE: "(output - y) / y.size"}, "your rate / outputs"),
        ({MSE: "np.log(np.cosh(error)).mean(), np.tanh(error) / error.size"}, "a loss of your own"),
        ({"axis=1)))": "axis=1) + 1e-6))"}, "or an epsilon"),
        (FLOAT32, "float32"),
        ({TRAIN: EACH_ROW.format("self.learning_rate")}, "same steps with batch_size=1\n"),
        (
            {TRAIN: EACH_ROW.format("self.learning_rate / len(x)")},
            "batch_size=1, learning_rate = your rate / rows",
        ),
        ({" - z.max(axis=1, keepdims=True)": ""}, "remark: your softmax overflows"),
        ({"(x)[1:]": "(x)[-1].squeeze()"}, "takes the same steps"),
    ],
)
def test_a_right_convention_passes_and_is_told(check, edits, told):
    verdict = check(edits, models=FEW, steps=20)
    assert verdict.word == "PASSED"
    assert told in text(verdict)


COLUMNS_COST = "0.5 * np.linalg.norm(a - y) ** 2, (a - y) * logistic_slope(z)"


@pytest.mark.parametrize(
    ("name", "edits", "told"),
    [
        ("columns", {}, "half the squared error, averaged over rows, summed over outputs"),
        ("columns", {COLUMNS_COST: "-np.log(abs(1 - y - a)).sum(), a - y"}, 'loss="binary_cross_entropy"'),
        ("script", {}, "summed over rows and outputs, with no biases"),
        ("row_by_row", {}, "an update after each row, with no biases"),
        ("scores", {}, "plus 0.0005 times the squared kernels"),
        ("cost", {}, "momentum as a moving average"),
        ("cost", {}, "L2(0.015 / rows) on the kernels"),
    ],
)
def test_a_textbooks_network_passes_and_its_skips_are_shown(check, name, edits, told):
    verdict = check(edits, TEXTBOOK / f"{name}.py", steps=20)
    assert (verdict.exit_status, verdict.word) == (0, "PASSED WITH SKIPS")
    assert told in text(verdict)


@pytest.mark.parametrize("name", ["columns", "script"])
def test_keras_takes_the_same_steps_at_the_rate_told(check, name):
    from keras_ref import to_keras

    case = Case((4, 6, 7), ("sigmoid", "sigmoid"), "mse", biased=name == "columns")
    told = text(check({}, TEXTBOOK / f"{name}.py", models=[case]))
    times, rows = re.search(r"\(([\d.]+) times yours for rows = (\d+)", told).groups()
    layers = [Dense(size, "sigmoid", use_bias=case.biased) for size in case.sizes[1:]]
    net = Network(layers, (4,), LOSSES["mse"](), SGD(float(times) / 8), dtype="float64")
    kept = slice(None, None, 1 if case.biased else 2)
    net.set_weights(case.weights()[kept])
    model, adapter = to_keras(net), find_adapter(run_file(TEXTBOOK / f"{name}.py"))
    yours = UserNetwork(adapter, case.weights(), case.activations, "mse", 1 / 8)
    for step in range(3):
        model.train_on_batch(*case.batch(step, int(rows)))
        yours.step(*case.batch(step, int(rows)))
    for own, keras in zip(yours.weights()[kept], model.get_weights(), strict=True):
        np.testing.assert_allclose(own, keras, atol=1e-12)


LAST, SECOND = (
    "step 1 (batch size 11), layer 3, kernel gradient",
    "step 1 (batch size 11), layer 2, kernel gradient",
)
BIAS, OUTPUT = "step 1 (batch size 11), layer 3, bias gradient", "step 1, layer 1, output"
JACOBIAN = "(lambda d: output * (d - (d * output).sum(1, keepdims=True)))((output - y) / len(y))"


@pytest.mark.parametrize(
    ("edits", "place", "name"),
    [
        ({"error.size": "error.shape[1]", DIVIDE: "output - y"}, LAST, "sum for mean"),
        ({"error.size": "len(y)"}, LAST, "sum for mean"),
        ({"np.mean(error**2)": "np.sum(error**2)"}, LAST, "mean for sum"),
        ({DIVIDE: "(output - y) / 32"}, LAST, "a fixed batch size"),
        ({"2 * error": "error"}, LAST, "a missing factor 2"),
        ({"2 * error": "-error"}, LAST, "a wrong sign and a missing factor 2"),
        ({"biases[i] -=": "biases[i] +="}, BIAS, "a wrong sign"),
        ({"= learning_rate": "= 0.01"}, LAST, "a wrong factor"),
        ({"= learning_rate": "= learning_rate * 11 / 32"}, LAST, "a wrong factor"),
        ({"@ kernel +": "@ kernel.T +"}, OUTPUT, "a transposed kernel"),
        ({"kernels[i].T": "kernels[i]"}, SECOND, "a transposed kernel"),
        ({"outputs[i].T @ delta": "delta.T @ outputs[i]"}, LAST, "a transposed kernel"),
        ({"MyNet(kernels": "MyNet([k.T for k in kernels]"}, "at first", "a transposed kernel"),
        ({"rate * bias_gradient": "0"}, BIAS, "a bias never updated"),
        ({"kernel + bias))": "kernel))"}, BIAS, "a bias never added"),
        ({"delta.sum(": "delta.mean("}, BIAS, "a mean taken twice"),
        ({"delta.sum(axis=0)": "delta.sum()"}, BIAS, "delta.sum() for the bias"),
        (
            {"-= rate * bias_gradient": "= self.biases[i] - rate * delta"},
            "layer 1, bias",
            "a bias gradient not summed over the rows",
        ),
        (EARLY, SECOND, "weights updated before their delta was passed back"),
        (EARLY | FLOAT32, SECOND, "weights updated before their delta was passed back"),
        (RAVEL, "on a batch of size 11: ValueError at net.py, line", "targets broadcast to n x n"),
        (
            RAVEL | {"2 * error / error.size": "(2 * error / error.size).reshape(*y.shape, -1).sum(2)"},
            "step 1, loss",
            "targets broadcast to n x n",
        ),
        ({" * derivative(outputs[i + 1])": ""}, SECOND, "a missing activation derivative"),
        (
            {"a * (1 - a)": "np.exp(-a) / (1 + np.exp(-a)) ** 2"},
            SECOND,
            "the derivative applied to the activation",
        ),
        (
            {"e.sum(axis=1,": "e.sum(axis=0,", "z.max(axis=1,": "z.max(axis=0,"},
            "step 1, layer 3, output",
            "softmax over the wrong axis",
        ),
        ({"e.sum(axis=1,": "e.sum(axis=0,"}, "step 1, layer 3, output", "softmax over the wrong axis"),
        (
            {"(softmax, lambda a: 1)": "(softmax, lambda a: a * (1 - a))"},
            LAST,
            "softmax's derivative applied twice",
        ),
        ({DIVIDE: JACOBIAN}, LAST, "softmax's derivative applied twice"),
        ({"outputs[i].T": "outputs[i + 1].T"}, LAST, "the wrong layer's output"),
        ({"derivative(outputs[i + 1])": "derivative(outputs[i])"}, SECOND, "the wrong layer's output"),
        ({"np.mean(error**2)": "np.mean(abs(error))"}, LAST, "another loss returned"),
        ({"np.mean(error**2)": "np.mean(error**2) + 1"}, "step 1, loss", "another loss returned"),
        ({TRAIN: FIRST_SIZE.format(TRAIN[7:-1] + " * share)")}, "step 2, ", "the first batch's size kept"),
        (
            {TRAIN: FIRST_SIZE.format(TRAIN[7:-1] + " * share) * share")},
            "step 2, ",
            "the first batch's size kept",
        ),
        (
            {
                "= kernels, biases\n": "= kernels, biases\n        self.sums = [0] * len(kernels)\n",
                PASS_BACK: f"{PASS_BACK}            self.sums[i] += kernel_gradient\n",
                "rate * kernel_gradient": "rate * self.sums[i]",
            },
            "step 2, ",
            "gradients carried over",
        ),
        ({"a * (1 - a)": "a * (1 + a)"}, SECOND, None),
        ({"error = output - y": "error = output + y"}, "loss", None),
        ({"return loss": "return np.nan"}, "step 1 (batch size 11), loss", None),
        ({"/ len(y)": "/ max(len(y), 2)"}, "step 2 (batch size 1)", None),
    ],
)
def test_a_planted_mistake_is_located_and_named(check, edits, place, name):
    verdict = check(edits, models=FEW)
    assert verdict.exit_status == 1
    assert verdict.having("wrong")[0].details[0].startswith(f"first difference: {place}")
    assert causes(verdict) == ({name} if name else set())
    assert max(len(finding.details) for finding in verdict.having("wrong")) == (2 if name else 1)


def test_a_wide_model_does_not_diverge(check):
    edits = {MSE: "np.sum(error**2), 2 * error", TRAIN: EACH_ROW.format("self.learning_rate")}
    assert check(edits, models=[Case((784, 100, 10), ("relu", "linear"))]).word == "PASSED"


def test_tanh_is_among_the_default_models(check):
    wrong = check({"1 - a * a": "1 - a"}).having("wrong")
    assert wrong and all("tanh" in finding.subject and not finding.summary for finding in wrong)


def test_two_mistakes_are_both_named(check):
    names = {"weights updated before their delta was passed back", "a missing factor 2"}
    assert causes(check(EARLY | {"2 * error": "error"}, models=FEW)) == names


@pytest.mark.parametrize(
    ("name", "edits", "cause"),
    [
        ("row_by_row", {".T @ delta": ".T @ error"}, "the error passed back in place of the delta"),
        (
            "row_by_row",
            {"blame * hidden * (1 - hidden)": "blame * expit(hidden) * expit(-hidden)"},
            "the derivative applied to the activation",
        ),
        ("script", {"0.5 * np.sum(miss**2)": "np.mean(np.abs(miss))"}, "another loss returned"),
        (
            "script",
            {"0.5 * np.sum(miss**2)": "0.5 * np.sum((y - self.outputs(x)[1]) ** 2)"},
            "another loss returned",
        ),
        ("cost", {"dz = a - y": "dz = (a - y) * a * (1 - a)"}, "sigmoid's derivative applied twice"),
    ],
)
def test_a_mistake_is_named_in_any_convention(check, name, edits, cause):
    assert causes(check(edits, TEXTBOOK / f"{name}.py")) == {cause}


CORRECTED = "self.mean / (1 - 0.9**self.steps), self.square / (1 - 0.999**self.steps)"


@pytest.mark.parametrize(
    ("edits", "option", "status", "told"),
    [
        (
            {"return self.velocity": "return self.momentum * self.velocity + gradient"},
            "momentum",
            "right",
            "nesterov",
        ),
        ({"np.sqrt(square) + 1e-8": "np.sqrt(square + 1e-8)"}, "adam", "right", "under the root"),
        (
            {"self.l2 * np.sum": "self.l2 / 2 * np.sum", "2 * self.l2": "self.l2"},
            "l2",
            "right",
            "plus 0.015 ",
        ),
        ({"return self.velocity": "return gradient"}, "momentum", "wrong", "momentum without effect"),
        ({CORRECTED: "self.mean, self.square"}, "adam", "wrong", "no bias correction"),
        ({"2 * self.l2": "self.l2"}, "l2", "wrong", "a penalty that differs"),
        ({"loss += self.l2": "loss += 0"}, "l2", "wrong", "a penalty that differs"),
        ({"learning_rate, l2\n": "learning_rate, 0\n"}, "l2", "wrong", ""),
    ],
)
def test_momentum_adam_and_l2(check, edits, option, status, told):
    verdict = check(edits, ADAM_EXAMPLE, models=MODELS[:1], steps=20)
    (finding,) = [finding for finding in verdict.findings if f"{option}=" in finding.subject]
    assert finding.status == status
    assert told in finding.summary
    assert len(verdict.having("wrong")) == (status == "wrong")


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({"class Adapter": "class Other"}, "needs a class Adapter"),
        ({"import numpy as np": "import numpy as"}, "SyntaxError"),
        ({"return loss": "return"}, "Adapter.step must return"),
        ({", self.net.biases": ""}, "Adapter.weights must return"),
        ({START: f"        raise NotImplementedError\n{START}"}, "skipped every model"),
    ],
)
def test_what_cannot_be_checked(check, edits, message):
    verdict = check(edits)
    assert verdict.exit_status == 2
    assert message in verdict.error


def test_an_activation_that_the_code_lacks_comes_with_the_way_to_skip_it(check):
    verdict = check({'"tanh": (': '"other": ('}, models=MODELS[6:7])
    assert verdict.word == "FAILED"
    assert "raise NotImplementedError in Adapter.__init__" in text(verdict)
