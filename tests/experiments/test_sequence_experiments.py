import math

import numpy as np
import pytest

from experiments import mnist1d, names
from experiments.datasets import load_mnist1d
from experiments.datasets.sequences import encode
from experiments.harness import cli, records


def variant(module, name):
    return next(variant for variant in module.EXPERIMENT.variants if variant.name == name)


@pytest.mark.parametrize(
    ("name", "weights"), [("logistic", 410), ("mlp", 15_210), ("cnn", 5210), ("gru", 5134)]
)
def test_mnist1d_has_the_published_models_and_shuffles_only_their_inputs(name, weights):
    plain, shuffled = (variant(mnist1d, name + end).network((40, 1), 0) for end in ("", "-shuffled"))
    x = load_mnist1d().x_test[:5]
    assert plain.model.size == weights
    np.testing.assert_allclose(shuffled.predict(x), plain.predict(x[:, mnist1d.ORDER]), atol=1e-6)


def test_counting_by_hand():
    """After the start come a, a and b. After a come b and the end; after b, always the end."""
    by_hand = -(2 * math.log(2 / 3) + math.log(1 / 3) + 2 * math.log(1 / 2)) / 7
    assert names.counting_loss(*encode(["ab", "a", "b"])) == pytest.approx(by_hand)


def test_samples_follow_the_models_probabilities():
    net, logits = variant(names, "bigram").network((16,), 0), np.full((27, 27), -50.0)
    logits[0, :3], logits[1, 3], logits[2:, 0] = np.log([1, 0.75, 0.25]), 0, 0
    net.set_weights([logits])
    samples = names.sample(net, 1000)
    assert set(samples) == {"ac", "b"}
    assert samples.count("b") == pytest.approx(250, abs=45)


def test_the_transformer_has_makemores_size_and_looks_only_back():
    net = variant(names, "transformer").network((16,), 0)
    assert net.model.size == 204_544
    attention = np.array(list(names.attention(net, "emma")))
    assert attention.shape == (4, 4, 5, 5)
    np.testing.assert_allclose(attention.sum(axis=-1), 1, atol=1e-6)
    assert not np.triu(attention, 1).any()


def test_names_runs_on_a_users_list_and_redraws_from_its_records(tmp_path, capsys):
    (tmp_path / "names.txt").write_text("\n".join(a + b for a in "abcd" for b in "vwxyz"))
    options = ["--steps=2", "--contenders=numpy", f"--data={tmp_path}", f"--out={tmp_path / 'out'}"]
    assert cli.main(names.EXPERIMENT, [*options, "--variants=bigram,transformer"]) == 0
    stored, printed = records.load(tmp_path / "out/names"), capsys.readouterr().out
    assert list(stored.finished.variant) == list(stored.validation()) == ["bigram", "transformer"]
    assert stored.examined()["transformer"]["samples"][0] in printed
    assert "(published)" in printed and "Counting pairs" in printed
    assert {path.stem for path in stored.folder.glob("figures/*.png")} == {"attention", "validation"}


def test_mnist1d_runs_one_variant_and_names_an_unknown_one(tmp_path, capsys):
    options = ["--steps=1000", "--contenders=numpy", f"--out={tmp_path}"]
    assert cli.main(mnist1d.EXPERIMENT, [*options, "--variants=logistic"]) == 0
    (accuracy,) = records.load(tmp_path / "mnist1d").finished.test_accuracy
    assert accuracy == pytest.approx(0.32, abs=0.04)
    assert cli.main(mnist1d.EXPERIMENT, [*options, "--variants=lstm"]) == 2
    assert "unknown mnist1d variant 'lstm': choose from logistic, mlp" in capsys.readouterr().err
