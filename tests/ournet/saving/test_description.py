"""Every part, through a description, a file and a pickle."""

import copy
import pickle
import tomllib
from dataclasses import dataclass, field

import numpy as np
import pytest

import ournet as nn
from ournet.saving.description import BUILT_IN, describe, rebuild
from tests.ournet.layers.test_gradients import LAYERS
from tests.ournet.saving.old import modules_named_by
from tests.ournet.saving.test_storage import assert_same_arrays

X = np.random.default_rng(0).integers(0, 4, (12, 3)).astype(float)


def from_file(net, path, custom=()):
    net.save(path / "net.safetensors")
    return nn.load(path / "net.safetensors", custom)


def from_pickle(net, path, custom=()):
    return pickle.loads(pickle.dumps(net))


def from_copy(net, path, custom=()):
    return copy.deepcopy(net)


@pytest.fixture(params=[from_file, from_pickle, from_copy])
def restored(request, tmp_path):
    return lambda net, **more: request.param(net, tmp_path, **more)


def test_each_layer_keeps_its_settings_and_weights(restored):
    for layer, shape in LAYERS:
        net = nn.Network([layer.changed(name="it", trainable=False)], shape, optimizer=nn.Adam())
        found = restored(net)
        assert found.layers == net.layers
        assert_same_arrays(found, net)


def tabular():
    numbers = [nn.Columns(["b", "c"]), nn.Normalization(axis=None).adapt(X), nn.Dense(3, "tanh", name="base")]
    inner = nn.Residual(
        [nn.BatchNormalization(), nn.Sequential([nn.Dropout(0.5), nn.Dense(5)])], name="block"
    )
    layers = [
        nn.Branches([[nn.Columns(["a"]), nn.Embedding(4, 2), nn.Flatten()], numbers]),
        inner,
        nn.Dense(1),
    ]
    net = nn.Network(layers, 3, optimizer=nn.Adam(0.1))
    net.model = net.model.changed(columns=("a", "b", "c"))
    net.freeze("base")
    return net


def test_nested_blocks_with_names_and_columns_resume_exactly(restored, engine):
    net = tabular()
    net.fit(X, X[:, 0], 5, steps=4, engine=engine)
    found = restored(net)
    assert (found.layers, found.model.columns) == (net.layers, ("a", "b", "c"))
    for each in (net, found):
        each.fit(X, X[:, 0], 5, steps=4, engine=engine)
    assert_same_arrays(found, net)


def test_a_pickle_keeps_the_history_and_names_no_internal_module():
    net = tabular()
    net.fit(X, X[:, 0], 5, epochs=2)
    content = pickle.dumps(net)
    assert modules_named_by(content) == {"ournet"}
    history = pickle.loads(content).history
    assert (history.epochs, history.loss.tolist()) == (net.history.epochs, net.history.loss.tolist())


class Plain(nn.Layer):
    def parameters(self, input_shape):
        return (nn.Parameter(input_shape),)


@dataclass(frozen=True)
class Derived(Plain):
    width: int
    double: int = field(init=False)

    def __post_init__(self):
        object.__setattr__(self, "double", 2 * self.width)


def test_a_users_layers_keep_their_names_and_freezing(restored):
    net = nn.Network([nn.Sequential([Plain(name="mine"), Derived(np.int64(2))]), Plain()], 3)
    net.freeze("sequential")
    places = restored(net, custom=[Plain, Derived]).model.single_layers
    found = [(place.label, place.layer.trainable) for place in places]
    assert found == [("mine", False), ("derived", False), ("plain", True)]
    assert places[1].layer.double == 4


class Table(nn.Layer):
    def __init__(self):
        self.table = np.arange(3)


def test_a_pickle_takes_a_users_layer_that_a_file_cannot():
    net = from_pickle(nn.Network([nn.Residual([Table()])], 3), None)
    assert net.layers[0].layers[0].table.tolist() == [0, 1, 2]


def test_blocks_as_a_toml_file_has_them():
    text = """layers = [
        { type = "Residual", layers = [{ type = "Dense", units = 2 }, "ReLU"], shortcut = "ELU", name = "r" },
        { type = "Branches", branches = [[], "GELU", [{ type = "Columns", columns = ["Dense", 1] }]] },
        { type = "Bidirectional", layer = { type = "GRU", units = 2 }, trainable = false },
    ]"""
    assert rebuild(tomllib.loads(text)["layers"]) == (
        nn.Residual([nn.Dense(2), nn.ReLU()], nn.ELU(), name="r"),
        nn.Branches([[], [nn.GELU()], [nn.Columns(["Dense", 1])]]),
        nn.Bidirectional(nn.GRU(2), trainable=False),
    )
    for layers in (3, [{"type": "Adam"}], ["Rellu"]):
        with pytest.raises(ValueError, match=r"must be a list|each layer must|not 'Rellu'"):
            rebuild({"type": "Sequential", "layers": layers})


def test_the_deepest_network_can_be_described():
    layer = nn.Bidirectional(nn.GRU(1, kernel_regularizer=nn.L2()))
    for _ in range(32):
        layer = nn.Branches([[layer]])
    layers = nn.Network([layer], (2, 1)).layers
    assert rebuild(describe(layers)) == layers


def test_every_public_part_can_be_named_in_a_file():
    bases = (nn.Layer, nn.Loss, nn.Optimizer, nn.Schedule, nn.Regularizer)
    public = {kind for kind in vars(nn).values() if isinstance(kind, type) and issubclass(kind, bases)}
    assert public - set(BUILT_IN) == {*bases, nn.Activation, nn.Named}
