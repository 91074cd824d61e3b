"""Names, freezing and looking inside, in a network of blocks."""

import numpy as np
import pytest

import ournet as nn
from ournet import Branches, Dense, Network, Residual, Sequential

RNG = np.random.default_rng(0)
X, Y = RNG.standard_normal((12, 3)), RNG.integers(0, 2, 12)


def network():
    layers = [
        Sequential([Dense(4, "tanh", name="first"), nn.BatchNormalization(name="norm")], name="trunk"),
        Residual([Dense(4, name="inner", kernel_regularizer=nn.L2()), nn.Dropout(0.5)], name="skip"),
        Branches([[Dense(2)], []]),
        Dense(2, "softmax", name="head"),
    ]
    return Network(layers, 3, nn.CrossEntropy(), nn.AdamW(0.01, weight_decay=0.5), dtype="float64")


def moved(net, engine):
    names = ("first", "norm", "inner", "dense", "head")
    before = [net.get_weights(name) for name in names]
    net.fit(X, Y, 4, engine=engine)
    same = (
        list(map(np.array_equal, old, net.get_weights(name))) for name, old in zip(names, before, strict=True)
    )
    return [name for name, each in zip(names, same, strict=True) if not all(each)]


def test_only_what_is_not_frozen_moves(engine):
    net = network()
    net.freeze("trunk", "inner")
    assert all(map(np.array_equal, net.get_weights(), network().get_weights()))
    assert moved(net, engine) == ["dense", "head"]
    net.freeze()
    net.unfreeze("norm", "skip")
    assert moved(net, engine) == ["norm", "inner"]
    net.unfreeze()
    assert moved(net, engine) == ["first", "norm", "inner", "dense", "head"]


def test_a_frozen_layer_has_no_gradient_and_normalises_as_in_inference():
    net = network()
    net.freeze("trunk")
    found = net.backpropagate(X, Y).layers
    assert found["first"].gradients == (None, None)
    np.testing.assert_array_equal(found["trunk"].output, net.predict(X, layer="trunk"))


def test_hidden_outputs_are_those_of_inference(engine):
    net = network()
    first = np.tanh(X @ net.get_weights("first")[0])
    trunk = first / np.sqrt(1.001)
    inner = trunk @ net.get_weights("inner")[0]
    expected = {
        "first": first,
        "trunk": trunk,
        "dropout": inner,
        "skip": trunk + inner,
        "head": net.predict(X),
    }
    for name, output in expected.items():
        np.testing.assert_allclose(net.predict(X, layer=name, engine=engine), output, atol=1e-12)


def test_slices_are_networks_with_their_own_weights(engine):
    net = network()
    net.fit(X, Y, engine=engine)
    front, back, whole = net[:2], net[2:], net.predict(X)
    np.testing.assert_array_equal(front.predict(X), net.predict(X, layer="skip"))
    np.testing.assert_array_equal(back.predict(front.predict(X)), whole)
    front.fit(X, np.ones((12, 4)), engine=engine)
    np.testing.assert_array_equal(net.predict(X), whole)
    with pytest.raises(TypeError, match=r"net\[:2\]"):
        net[0]


def test_weights_of_one_block_can_be_set():
    net, other = network(), network()
    other.fit(X, Y)
    net.set_weights(other.get_weights("trunk"), "trunk")
    np.testing.assert_array_equal(net.predict(X, layer="trunk"), other.predict(X, layer="trunk"))
    assert all(map(np.array_equal, net.get_weights("head"), network().get_weights("head")))


def test_backpropagate_sees_inside_blocks():
    net = network()
    found = net.backpropagate(X, Y)
    seen, (kernel, bias) = found.layers, net.get_weights("inner")
    np.testing.assert_allclose(seen["first"].gradients[0], X.T @ seen["first"].delta)
    np.testing.assert_allclose(seen["trunk"].delta, seen["skip"].delta + seen["inner"].delta @ kernel.T)
    assert found.outputs[1] is seen["skip"].output and found.gradients[1][0][0] == seen["inner"].gradients
    net.set_weights([kernel + 1e-7, bias], "inner")
    slope = (net.backpropagate(X, Y).loss - found.loss) / 1e-7
    assert slope == pytest.approx(seen["inner"].gradients[0].sum(), rel=1e-4)


def test_summary_shows_nesting_and_what_is_frozen(capsys):
    net = network()
    net.freeze("norm")
    net.summary()
    lines = capsys.readouterr().out.splitlines()
    assert [line.split() for line in lines[2:6]] == [
        ["Sequential", "trunk", "(4,)"],
        ["Dense", "first", "(4,)", "16"],
        ["Tanh", "first.activation", "(4,)", "0"],
        ["BatchNormalization", "(frozen)", "norm", "(4,)", "16"],
    ]
    assert lines[3].startswith("  Dense") and lines[-2].split() == ["Total", "76"]


def test_wrong_names_are_named():
    for call in (network().freeze, network().get_weights, lambda name: network().predict(X, layer=name)):
        with pytest.raises(ValueError, match="no layer 'tail'; there are trunk, first"):
            call("tail")
    with pytest.raises(ValueError, match="2 layers are called 'a'"):
        Network([Dense(2, name="a"), Residual([Dense(2, name="a")])], 2)


def test_an_unnamed_layers_output_is_after_its_own_activation_only(tmp_path):
    Network([Dense(4, "relu"), Dense(4), nn.ReLU()], 3).save(tmp_path / "net.safetensors")
    net = nn.load(tmp_path / "net.safetensors")
    first, _, second, _ = net.get_weights()
    hidden = np.maximum(X @ first, 0)
    np.testing.assert_allclose(net.predict(X, layer="dense"), hidden, atol=1e-6)
    np.testing.assert_allclose(net.predict(X, layer="dense_1"), hidden @ second, atol=1e-6)


def test_a_slice_that_keeps_the_last_layer_keeps_the_loss():
    net = network()
    assert net[2:].evaluate(net[:2].predict(X), Y)["accuracy"] == net.evaluate(X, Y)["accuracy"]
    with pytest.raises(ValueError, match="none of the network's 5 layers"):
        net[7:]


def test_a_users_layer_without_weights_is_still_theirs_after_freezing():
    class Times(nn.Activation):
        factor = 1.0

        def function(self, x):
            return self.factor * x

    times = Times()
    net = Network([Sequential([times], trainable=False), times], 3)
    net.freeze()
    times.factor = 3.0
    np.testing.assert_allclose(net.predict(X), 9 * X, rtol=1e-6)
