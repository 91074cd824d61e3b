import json
import pickle
import signal
import subprocess
import sys
import tracemalloc
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import ournet
from ournet import Adam, BatchNormalization, CrossEntropy, Dense, Dropout, Network

FIXTURE = Path(__file__).parents[1] / "fixtures" / "version-1.safetensors"
HUGE_POOLING = {"type": "MaxPooling2D", "pool_size": 10**6, "padding": "same"}
X = np.random.default_rng(0).standard_normal((53, 4))
Y = X[:, :3].argmax(axis=1)


def classifier(dtype="float32"):
    layers = [Dense(8, "relu"), BatchNormalization(), Dropout(0.25), Dense(3, "softmax")]
    return Network(layers, 4, CrossEntropy(), Adam(ournet.CosineDecay(0.01, 300)), seed=7, dtype=dtype)


def assert_same_arrays(found, expected):
    for left, right in zip(found.variables.arrays(), expected.variables.arrays(), strict=True):
        np.testing.assert_array_equal(left, right, strict=True)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "net.safetensors"


def edited_fixture(path, edit):
    with safe_open(FIXTURE, "numpy") as file:
        record = json.loads(file.metadata()["ournet"])
    arrays = load_file(FIXTURE)
    edit(record, arrays)
    save_file(arrays, path, {"ournet": json.dumps(record)})
    return path


@pytest.mark.parametrize("engine", ["numpy", "native"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_training_resumes_exactly(path, engine, dtype):
    # An epoch has 7 steps, so step 100 falls inside one.
    options = {"batch_size": 8, "shuffle": True, "engine": engine}
    whole, half = classifier(dtype), classifier(dtype)
    expected = whole.fit(X, Y, steps=200, **options)
    half.fit(X, Y, steps=100, **options)
    half.save(path)
    resumed = ournet.load(path)
    history = resumed.fit(X, Y, steps=100, **options)
    assert history.engine == engine
    assert_same_arrays(resumed, whole)
    np.testing.assert_array_equal(history.loss, expected.loss[100:])


@pytest.mark.parametrize(
    "optimizer",
    [
        ournet.SGD(),
        ournet.SGD(ournet.ExponentialDecay(0.1, 2, 0.5), momentum=0.9, nesterov=True),
        ournet.Adagrad(clipnorm=1),
        ournet.RMSprop(momentum=0.5, centered=True),
        ournet.AdamW(),
    ],
)
def test_settings_and_arrays_survive(path, optimizer):
    layers = [
        ournet.Conv2D(2, (2, 1), padding="same", activation="gelu", kernel_regularizer=ournet.L1L2(0.1, 0.2)),
        ournet.MaxPooling2D(),
        ournet.Flatten(),
        Dense(1, use_bias=False),
    ]
    net = Network(layers, (2, 2, 1), ournet.Huber(0.5), optimizer, seed=2**70)
    images = X.reshape(-1, 2, 2, 1)
    net.fit(images, Y, steps=3)
    net.save(path)
    loaded = ournet.load(str(path))
    for name in ("layers", "loss", "optimizer", "input_shape", "dtype", "seed", "position"):
        assert getattr(loaded, name) == getattr(net, name)
    assert_same_arrays(loaded, net)
    np.testing.assert_array_equal(loaded.predict(images), net.predict(images))


def test_arrays_in_another_memory_order_keep_their_values(path):
    net = classifier()
    net.variables = net.variables.with_arrays(map(np.asfortranarray, net.variables.arrays()))
    net.save(path)
    assert_same_arrays(ournet.load(path), net)


def test_a_version_1_file_still_loads():
    """The file holds one step of SGD from W = [[1], [2]], b = [0.5] on x = [1, 1], z = 2.5.

    The error is 1, so the bias has gradient 2, and the kernel 2 + 2 · 0.25 W = [[2.5], [3]].
    """
    net = ournet.load(FIXTURE)
    assert net.layers == (Dense(1, kernel_regularizer=ournet.L2(0.25)), ournet.ReLU())
    assert (net.loss, net.optimizer) == (ournet.MeanSquaredError(), ournet.SGD(0.125, momentum=0.5))
    assert (net.input_shape, net.dtype, net.seed, net.position) == ((2,), np.float32, 7, (1, 0, 1, 3, 0))
    assert [array.tolist() for array in net.get_weights()] == [[[0.6875], [1.625]], [0.25]]
    assert [velocity.tolist() for (velocity,) in net.variables.slots] == [[[-0.3125], [-0.375]], [-0.25]]
    assert net.predict([[2, 1]]).tolist() == [[3.25]]


@dataclass(frozen=True)
class Scaled(ournet.Activation):
    factor: float

    def function(self, x):
        return x * self.factor

    def chain(self, delta, x, y):
        return delta * self.factor


def test_a_users_layer_loads_only_when_its_class_is_given(path):
    net = Network([Dense(2), Scaled(3.0)], 4)
    net.save(path)
    np.testing.assert_array_equal(ournet.load(path, custom=[Scaled]).predict(X), net.predict(X))
    with pytest.raises(ValueError, match=r"pass custom=\[Scaled\]"):
        ournet.load(path)
    with pytest.raises(TypeError, match="must list classes"):
        ournet.load(path, custom=[Scaled(3.0)])


def test_a_users_class_may_share_its_name_with_a_built_in_one(path):
    class ReLU(ournet.Tanh):
        pass

    for layers in ([Dense(3, "relu"), Dense(3), ReLU()], [Dense(3, "relu")]):
        net = Network(layers, 4)
        net.save(path)
        assert list(map(type, ournet.load(path, custom=[ReLU]).layers)) == list(map(type, net.layers))


def test_a_layer_that_would_load_as_another_is_not_saved(path):
    twins = [type("Twin", (base,), {})() for base in (ournet.Tanh, ournet.ReLU)]

    @dataclass(frozen=True)
    class Calling(ournet.Layer):
        function: object

    class Stateful(ournet.Layer):
        def __init__(self):
            self.table = np.ones(3)

    with pytest.raises(ValueError, match="two classes are called Twin"):
        Network(twins, 4).save(path)
    for layer in (Stateful(), Calling(np.tanh), Calling(lambda x: x), Calling({})):
        with pytest.raises(ValueError, match="dataclass fields"):
            Network([layer], 4).save(path)
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize("name", ["m.onnx", "m.ONNX", "m.keras", "m.h5", "m.pt"])
def test_the_name_of_another_format_is_refused(tmp_path, name):
    with pytest.raises(ValueError, match="writes a safetensors file, not"):
        classifier().save(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_without_the_optimizer_a_file_is_smaller_and_trains_like_a_new_network(path):
    net, fresh = classifier(), classifier()
    net.fit(X, Y, steps=5)
    net.save(path, include_optimizer=False)
    assert not [name for name in load_file(path) if name.startswith("slots")]
    loaded = ournet.load(path)
    fresh.set_weights(net.get_weights())
    for each in (loaded, fresh):
        each.fit(X, Y, steps=5)
    assert_same_arrays(loaded, fresh)


def test_no_changed_byte_gives_another_network(path):
    net = Network([Dense(1)], 2, optimizer=ournet.SGD(0.125, momentum=0.5))
    net.save(path)
    content = path.read_bytes()
    for at in range(len(content)):
        path.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
        with pytest.raises(ValueError, match="cannot load"):
            ournet.load(path)
    start = 8 + int.from_bytes(content[:8], "little")
    for damaged in (
        content[:start].ljust(len(content), b"\0"),
        content.replace(b'version\\": 2', b'version\\": 1'),
    ):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="checksum is wrong"):
            ournet.load(path)


def nested(depth):
    return [{"type": "Residual", "layers": nested(depth - 1)}] if depth else [{"type": "ReLU"}]


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"there is no folder .*absent$"):
        classifier().save(tmp_path / "absent" / "net.safetensors")


def test_every_truncation_is_named(path):
    content = FIXTURE.read_bytes()
    for length in range(len(content)):
        path.write_bytes(content[:length])
        with pytest.raises(ValueError, match=r"net\.safetensors: it is .*cut short"):
            ournet.load(path)


def test_foreign_files_are_refused(path):
    marker = path.with_name("ran")

    class Payload:
        def __reduce__(self):
            return Path.touch, (marker,)

    for content in (pickle.dumps(Payload()), b"PK\x03\x04" + bytes(50), b"name,value\n1,2\n"):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a safetensors file"):
            ournet.load(path)
    assert not marker.exists()
    save_file({"weight": np.ones(3)}, path)
    with pytest.raises(ValueError, match="did not write it"):
        ournet.load(path)
    path.write_bytes((2**60).to_bytes(8, "little") + b"{}")
    with pytest.raises(ValueError, match="the limit is 16,777,216"):
        ournet.load(path)
    with pytest.raises(FileNotFoundError):
        ournet.load(marker)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda record, _: record.update(version=3, layers=None), "version 3.*upgrade"),
        (lambda record, _: record["layers"][0].update(units=10**12), "the limit is 536,870,912"),
        (lambda record, _: record.update(input_shape=[10**12]), "the limit is 536,870,912"),
        (lambda record, _: record["layers"][0].update(units=10**8), r"needs F32 \(2, 100000000\)"),
        (lambda record, _: record["layers"].extend([{"type": "ReLU"}] * 10**4), "1 to 10,000 layers"),
        (lambda record, _: record.update(layers=nested(33)), "nested more than 32"),
        (lambda record, _: record.update(layers=nested(200)), "nested more than 32"),
        (
            lambda record, _: record.update(layers=[{"type": "Branches", "branches": [[]] * 80_000}]),
            "more parts",
        ),
        (lambda record, _: record.update(input_shape=[2, 2, 1], layers=[HUGE_POOLING]), "limit is 65,536"),
        (lambda record, _: record["layers"][0].update(type="os.system"), "not 'os.system'"),
        (lambda record, _: record["position"].update(row=3), "no training reaches"),
        (lambda record, _: record["position"].update(step=10**30), "no training reaches"),
        (lambda record, _: record.pop("loss"), "lacks 'loss'"),
        (lambda record, _: record.update(dtype="float64"), "is F32 .* needs F64"),
        (lambda _, arrays: arrays.pop("slots.1.0"), "lacks the array slots.1.0"),
        (lambda _, arrays: arrays.update(extra=np.ones(1)), "'extra'"),
        (lambda _, arrays: arrays.update({"params.0.1": np.float32([np.nan])}), "params.0.1 holds NaN"),
    ],
)
def test_a_wrong_file_is_refused_before_any_large_allocation(path, edit, message):
    edited_fixture(path, edit)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            ournet.load(path)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["", "Dense", "SGD", "float32"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "units"]), inner),
    max_leaves=3,
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.data())
def test_any_edited_description_gives_a_working_network_or_a_one_line_error(tmp_path_factory, data):
    def edit(record, _):
        part = data.draw(
            st.sampled_from([record, record["layers"][0], record["optimizer"], record["position"]])
        )
        part[data.draw(st.sampled_from(sorted(part)))] = data.draw(JSON)

    path = edited_fixture(tmp_path_factory.getbasetemp() / "edited.safetensors", edit)
    try:
        net = ournet.load(path)
    except ValueError as error:
        assert str(error).startswith(f"cannot load {path}: ") and "\n" not in str(error)
    else:
        assert net.predict([[2, 1]]).tolist() == [[3.25]]


KILLED_SAVE = """
import resource, signal, sys
import ournet
net = ournet.Network([ournet.Dense(500)], 100)
sys.dont_write_bytecode = True
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))  # the system kills us half way
net.save(sys.argv[1])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX resource limits")
def test_a_save_killed_half_way_leaves_the_earlier_file_whole(path):
    net = classifier()
    net.save(path)
    killed = subprocess.run([sys.executable, "-c", KILLED_SAVE, path], cwd=Path(ournet.__file__).parents[1])
    assert killed.returncode == -signal.SIGXFSZ
    assert [file.stat().st_size for file in path.parent.iterdir() if file != path] == [100_000]
    assert_same_arrays(ournet.load(path), net)
