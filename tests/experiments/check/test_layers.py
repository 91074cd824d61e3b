"""Single layers: right ones pass in any layout, and a change to either half fails."""

import pytest

from experiments.check.layers import check_layers
from experiments.contenders.user_file import AdapterError, run_file
from tests.experiments.check.files import LAYERS, TEXTBOOK


def summaries(verdict, status):
    return {finding.subject.partition(",")[0]: finding.summary for finding in verdict.having(status)}


def test_the_example_passes_and_is_told_its_conventions(check):
    verdict = check({}, LAYERS)
    assert verdict.word == "PASSED"
    assert summaries(verdict, "right") == {
        "conv": "as ournet's layer (channels first)",
        "max_pool": "as ournet's layer (channels first)",
        "batch_norm": "as ournet's layer (epsilon 1e-05)",
        "layer_norm": "as ournet's layer (epsilon 1e-05)",
        "rnn": "as ournet's layer (tanh)",
        "lstm": "as ournet's layer (gates in the order i, f, o, g)",
        "attention": "as ournet's layer",
    }


def test_other_courses_conventions(check):
    verdict = check({}, TEXTBOOK / "layers.py")
    assert not verdict.having("wrong")
    assert summaries(verdict, "skipped") == {"average_pool": "windows may not overlap"}
    assert summaries(verdict, "right") == {
        "dense": "as ournet's layer (examples in columns)",
        "relu": "as ournet's layer",
        "conv single": "as ournet's layer (one image; channels first; the kernel flipped)",
        "average_pool": "as ournet's layer",
        "batch_norm_2d": "as ournet's layer (channels first; epsilon 1e-05)",
        "rnn": "as ournet's layer (steps first; kernels transposed; tanh; last step)",
        "causal_self_attention single": "as ournet's layer (one sequence)",
        "product": "by finite differences alone",
    }


@pytest.mark.parametrize(
    ("old", "new", "layers", "difference"),
    [
        ("dx[pixels] += np", "dx[pixels] = np", {"conv"}, "the gradient of x: yours is"),
        ("pad : x.shape[3] - pad]", "pad:-pad]", {"conv"}, "the gradient of x has shape"),
        ("dy.sum(axis=(0, 2, 3))", "dy.mean(axis=(0, 2, 3))", {"conv"}, "the gradient of b"),
        (", w) + b", ", w)", {"conv"}, "forward: yours is"),
        ("dx[pixels] += (", "dx[pixels] = (", {"max_pool"}, "the gradient of x"),
        ("max(axis=(2, 3))", "max(axis=(2, 3), initial=0)", {"max_pool"}, "forward: "),
        (" - d.mean(axis, keepdims=True)", "", {"batch_norm", "layer_norm"}, "the gradient of x"),
        ("beta, axis=1)", "beta, axis=0)", {"layer_norm"}, "forward: "),
        ("(dy[:, t] + dh)", "dy[:, t]", {"rnn"}, "the gradient of x"),
        ("h[:-1]", "h[1:]", {"rnn", "lstm"}, "the gradient of wh"),
        ("wh.T, dc * f", "wh.T, dc", {"lstm"}, "the gradient of x"),
        ("q.shape[-1] ** -0.5", "1", {"attention"}, "forward: "),
        ("q @ k.mT", "q @ k.T", {"attention"}, "forward gives"),
        ("ds.mT @ q", "ds @ q", {"attention"}, "the gradient of k"),
        ("ds @ k, ", "", {"attention"}, "backward must return the gradients of q, k, v"),
        (
            "    dp = dy",
            "    raise NotImplementedError\n    dp = dy",
            {"attention"},
            "NotImplementedError at",
        ),
        ("return p @ v", "return p", {"attention"}, "forward gives the output's shape in no layout"),
    ],
)
def test_a_planted_mistake_is_located(check, old, new, layers, difference):
    verdict = check({old: new}, LAYERS)
    assert set(summaries(verdict, "wrong")) == layers
    assert verdict.having("wrong")[0].details[0].startswith(f"first difference: {difference}")


def test_a_wrong_element_is_found_among_many():
    def backward(delta):
        delta[17, 3] += 0.01
        return delta

    (finding,) = check_layers({"copy": (lambda x: x, backward, [(30, 20)])}, 1e-5)
    assert "at [17, 3]" in finding.details[0]


def test_an_unknown_name_needs_shapes():
    with pytest.raises(AdapterError, match="needs shapes, or one of the names dense"):
        list(check_layers({"cnv": run_file(LAYERS).LAYER_CHECKS["conv"]}, 1e-5))
