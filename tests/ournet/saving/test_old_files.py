"""Between them, these files of format 1 hold every part that their ournet had."""

import pickle
from dataclasses import dataclass

import numpy as np
import pytest

import ournet as nn
from tests.ournet.saving.old import old_file, old_results


# A user's own classes, whose names ournet has since taken up.
@dataclass(frozen=True)
class Softplus(nn.Activation):
    factor: float

    def function(self, x):
        return x * self.factor

    def chain(self, delta, x, y):
        return delta * self.factor


class LayerNormalization(nn.Layer):
    def parameters(self, input_shape):
        return (nn.Parameter(input_shape, "ones"),)

    def forward(self, x, params, mode):
        return x * params[0], x

    def backward(self, delta, params, x):
        return delta * params[0]

    def gradients(self, delta, params, x):
        return ((delta * x).sum(axis=0),)


def assert_goes_on_as_it_did(net, name, engine):
    old = old_results(name)
    np.testing.assert_allclose(net.predict(old["x"], engine=engine), old["outputs"], atol=1e-12)
    net.fit(old["x"], old["y"], 5, steps=7, engine=engine)
    np.testing.assert_allclose(net.predict(old["x"], engine=engine), old["later"], atol=1e-9)


@pytest.mark.parametrize("name", ["images", "activations", "huber", "absolute", "own-classes"])
def test_a_file_opens_saves_and_resumes(tmp_path, name, engine):
    path, custom = tmp_path / "net.safetensors", [Softplus, LayerNormalization]
    path.write_bytes(old_file(f"{name}.safetensors"))
    nn.load(path, custom).save(path)
    assert_goes_on_as_it_did(nn.load(path, custom), name, engine)


def test_a_built_in_class_never_stands_in_for_a_users(tmp_path):
    (tmp_path / "net").write_bytes(old_file("own-classes.safetensors"))
    with pytest.raises(ValueError, match=r"custom=\[LayerNormalization, Softplus\]"):
        nn.load(tmp_path / "net")


def test_a_pickled_network_opens_and_resumes():
    net = pickle.loads(old_file("images.pickle"))
    assert net.history.loss.shape == (7,)
    assert_goes_on_as_it_did(net, "images", "numpy")
