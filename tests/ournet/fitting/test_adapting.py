"""The statistics of normalising layers."""

import warnings

import numpy as np
import pytest

import ournet as nn
from ournet import Branches, Columns, Dense, Network, Normalization

X = np.random.default_rng(0).standard_normal((50, 3)) * [1, 10, 100] + [5, -5, 1000]


def test_each_layer_adapts_to_what_reaches_it(monkeypatch, tmp_path):
    monkeypatch.setattr("ournet.engines.estimates.PART_VALUES", 100)
    inner = [Dense(4, "tanh"), nn.Dropout(0.5), Normalization(name="inner")]
    branches = Branches([inner, [Columns([1]), nn.Rescaling(3, 1), Normalization(axis=None, name="all")]])
    net = Network([Normalization(name="first"), nn.Sequential([branches])], 3, dtype="float64")
    net.adapt(X)
    np.testing.assert_allclose(net.get_weights("first")[:2], [X.mean(axis=0), X.var(axis=0)], rtol=1e-12)
    net.save(tmp_path / "net.safetensors")
    for name in ("first", "inner", "all"):
        output = nn.load(tmp_path / "net.safetensors").predict(X, layer=name)
        np.testing.assert_allclose([output.mean(axis=0) + 1, output.var(axis=0)], 1, rtol=1e-9)


def test_one_layer_can_be_named():
    net = Network([Normalization(name="kept"), Normalization(name="adapted")], 3)
    net.adapt(X, "adapted")
    assert not net.get_weights("kept")[0].any()
    np.testing.assert_allclose(net.get_weights("adapted")[0], X.mean(axis=0), rtol=1e-6)


def test_padding_does_not_count():
    net = Network([nn.Masking(), Normalization()], (None, 3), dtype="float64")
    net.adapt(nn.pad_sequences([X[:40], X[40:], []]))
    np.testing.assert_allclose(net.get_weights()[:2], [X.mean(axis=0), X.var(axis=0)], rtol=1e-12)


@pytest.mark.parametrize(
    ("layer", "x", "message"),
    [(Dense(1), X, "no Normalization"), (Normalization(), X * [1, np.nan, 1], "nan at row 0, column 1")],
)
def test_what_cannot_adapt_is_named(layer, x, message):
    with pytest.raises(ValueError, match=message):
        Network([layer], 3).adapt(x)


def test_fit_warns_of_a_layer_that_was_never_adapted():
    net = Network(
        [Normalization(mean=0, variance=1), Normalization(name="late"), Dense(1)], 3, optimizer=nn.SGD(0)
    )
    with pytest.warns(UserWarning, match=r"'late' has no statistics.*net.adapt") as caught:
        net.fit(X, X[:, 0])
    assert len(caught) == 1 and caught[0].filename == __file__
    net.adapt(X)
    with warnings.catch_warnings(action="error"):
        net.fit(X, X[:, 0])


def test_batch_normalisation_of_very_many_float32_rows():
    x = 100 + np.random.default_rng(0).standard_normal((2_000_000, 2), np.float32)
    net = Network([nn.BatchNormalization(momentum=0)], 2)
    mean, variance = net.backpropagate(x, x).state[0]
    np.testing.assert_allclose([mean / 100, variance], 1, rtol=0.01)
