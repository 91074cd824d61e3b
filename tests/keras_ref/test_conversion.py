"""To Keras and back, and what is refused on the way."""

from dataclasses import dataclass

import numpy as np
import pytest

import ournet as nn
from keras_ref import Unsupported, from_keras, keras, to_keras
from ournet import Dense
from tests.cases import CASES, MNIST, text
from tests.keras_ref.parity import assert_same_weights

layers, losses, optimizers = keras.layers, keras.losses, keras.optimizers


def sequential(*its_layers, shape=(4,), **compile_options):
    model = keras.Sequential([keras.Input(shape), *its_layers])
    if compile_options:
        model.compile(**{"loss": "mse", "optimizer": "sgd", **compile_options})
    return model


@pytest.mark.parametrize(
    "name", ["Conv2D-same", "BatchNormalization", "Dropout", "GELU", "CrossEntropy-separate"]
)
def test_a_float32_round_trip_predicts_the_same(name):
    net, (x, y) = CASES[name].network("float32"), CASES[name].data(40)
    net.fit(x, y, engine="numpy")
    model = to_keras(net)
    back = from_keras(model)
    assert type(model) is keras.Sequential
    assert (back.layers, back.loss, back.optimizer, back.dtype) == (
        net.layers,
        net.loss,
        net.optimizer,
        net.dtype,
    )
    np.testing.assert_allclose(model(x), net.predict(x), atol=1e-5)
    np.testing.assert_array_equal(back.predict(x), net.predict(x))


def test_a_model_as_keras_users_write_it_trains_on_in_ournet():
    model = sequential(
        layers.Rescaling(1 / 255),
        layers.Conv2D(3, 3, activation="leaky_relu", kernel_initializer="he_normal", kernel_regularizer="l2"),
        layers.MaxPool2D(),
        keras.Sequential([layers.Flatten(), layers.Dense(5), layers.Activation("swish")]),
        layers.Dense(3, activation=keras.activations.softmax),
        shape=(6, 6, 1),
        loss="sparse_categorical_crossentropy",
        optimizer="adam",
    )
    rng = np.random.default_rng(0)
    model.set_weights([rng.normal(0, 0.5, array.shape) for array in model.get_weights()])
    x, y = rng.integers(0, 256, (8, 6, 6, 1), np.uint8), rng.integers(0, 3, 8)
    model.train_on_batch(x, y)
    net = from_keras(model)
    assert [layer.changed(name=None) for layer in net.layers[1:3]] == [
        nn.Conv2D(3, 3, kernel_initializer="he_normal", kernel_regularizer=nn.L2()),
        nn.LeakyReLU(0.2),
    ]
    assert net.optimizer == nn.Adam()
    np.testing.assert_allclose(model(x), net.predict(x), atol=1e-6)
    assert net.fit(x, y).loss[0] == pytest.approx(model.train_on_batch(x, y), abs=1e-5)
    assert_same_weights(net, model, 1e-6)


@pytest.mark.parametrize("name", ["Adam", "RMSprop-centered", "frozen"])
def test_the_twin_takes_over_the_optimizers_state(name):
    net, (x, y) = CASES[name].network(), CASES[name].data(8)
    net.fit(x, y, epochs=5, engine="numpy")
    model = to_keras(net)
    model.train_on_batch(x, y)
    net.fit(x, y, engine="numpy")
    assert_same_weights(net, model, 1e-9)


def test_a_schedule_assigned_later_starts_at_its_beginning_in_the_twin_too(tmp_path):
    net, (x, y) = CASES["Adam"].network(), CASES["Adam"].data(8)
    net.fit(x, y, epochs=5, engine="numpy")
    net.optimizer = nn.Adam(nn.CosineDecay(0.125, 4))
    model = to_keras(net)
    model.save(tmp_path / "twin.keras")
    back = from_keras(keras.saving.load_model(tmp_path / "twin.keras"))
    for _ in range(3):
        model.train_on_batch(x, y)
    for each in (net, back):
        each.fit(x, y, epochs=3, engine="numpy")
        assert_same_weights(each, model)


def test_activations_are_folded_as_keras_users_write_them():
    model = to_keras(MNIST.network("float32"), metrics=["accuracy"], steps_per_execution=5)
    assert [layer.get_config()["activation"] for layer in model.layers] == ["relu", "relu", "relu", "softmax"]
    assert type(model.loss) is losses.SparseCategoricalCrossentropy
    assert model.steps_per_execution == 5


def test_logits_leaves_out_the_last_activation():
    net, (x, y) = CASES["CrossEntropy"].network(), CASES["CrossEntropy"].data(8)
    model = to_keras(net, logits=True)
    np.testing.assert_allclose(model(x), net.backpropagate(x, y).outputs[-2], atol=1e-12)
    assert model.test_on_batch(x, y) == pytest.approx(net.evaluate(x, y)["loss"], abs=1e-12)


def test_float64_stays_inside_the_twin_and_survives_a_keras_file(tmp_path):
    net, (x, y) = CASES["normalize_columns"].network(), CASES["normalize_columns"].data(8)
    to_keras(net).save(tmp_path / "twin.keras")
    model = keras.saving.load_model(tmp_path / "twin.keras")
    np.testing.assert_allclose(model.predict(x, verbose=0), net.predict(x), rtol=0, atol=1e-12)
    assert from_keras(model).optimizer == net.optimizer
    with pytest.raises(ValueError):
        model.fit(x[:, :2], y, verbose=0)
    assert keras.config.floatx() == layers.Dense(1).dtype == "float32"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_blocks_names_and_masks_survive_a_keras_file(dtype, tmp_path):
    case = text(
        nn.PositionEmbedding(),
        nn.Sequential([nn.GRU(4, return_sequences=True), nn.Normalization(mean=1, variance=4)], name="base"),
        nn.Residual([nn.MultiHeadAttention(2, 4, use_causal_mask=True)], [Dense(4, "relu", name="short")]),
        nn.Bidirectional(nn.SimpleRNN(2, return_sequences=True), trainable=False),
        nn.Columns([2, 0]),
        nn.GlobalAveragePooling1D(),
        optimizer=nn.Adam(),
    )
    net, (x, y) = case.network(dtype), case.data(8)
    net.freeze("base")
    net.fit(x, y, engine="numpy")
    to_keras(net).save(tmp_path / "twin.keras")
    model = keras.saving.load_model(tmp_path / "twin.keras")
    np.testing.assert_allclose(model(x), net.predict(x), rtol=0, atol=1e-12 if dtype == "float64" else 1e-5)
    back = from_keras(model)
    assert [place.label for place in back.model.places] == [place.label for place in net.model.places]
    assert (back.model.trained, back.dtype) == (net.model.trained, dtype)
    for ours, theirs in zip(net.variables.arrays(), back.variables.arrays(), strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.fixture
def channels_first():
    keras.config.set_image_data_format("channels_first")
    yield
    keras.config.set_image_data_format("channels_last")


@pytest.mark.parametrize(
    "name",
    ["MaxPooling2D", "Flatten", "Conv2DTranspose", "UpSampling2D", "ZeroPadding1D", "GlobalMaxPooling1D"],
)
def test_the_twin_ignores_a_global_channels_first(name, channels_first):
    net, (x, _) = CASES[name].network(), CASES[name].data(4)
    model = to_keras(net)
    np.testing.assert_allclose(model(x), net.predict(x), rtol=0, atol=1e-12)
    assert from_keras(model).layers == net.layers


@pytest.mark.parametrize("layer", [layers.Flatten, layers.MaxPooling2D, layers.GlobalAveragePooling2D])
def test_a_model_made_under_a_global_channels_first_is_refused(layer, channels_first):
    with pytest.raises(Unsupported, match="data_format='channels_first'"):
        from_keras(sequential(layer(), shape=(4, 4, 4)))


def test_a_global_epsilon_that_would_change_a_normalization_is_refused(request):
    request.addfinalizer(lambda: keras.config.set_epsilon(1e-7))
    keras.config.set_epsilon(0.5)
    with pytest.raises(Unsupported, match="epsilon"):
        to_keras(CASES["Normalization"].network())
    with pytest.raises(Unsupported, match="epsilon"):
        from_keras(sequential(layers.Normalization()))


def test_penalties_constraints_and_flags_are_read_from_the_variables():
    model = sequential(layers.Dense(3), layers.Dense(3, kernel_regularizer="l1"), layers.Dense(2), loss="mse")
    first, second, third = model.layers
    first.kernel.regularizer = keras.regularizers.L2(0.5)
    second.kernel.regularizer = None
    second.bias_regularizer = keras.regularizers.L1(0.5)  # too late: Keras never looks at these again
    second.kernel_constraint = keras.constraints.NonNeg()
    third.kernel.trainable = third.bias.trainable = False
    net, x, y = from_keras(model), np.eye(4), np.ones((4, 2))
    assert net.fit(x, y, engine="numpy").loss[0] == pytest.approx(model.train_on_batch(x, y), abs=1e-5)
    assert_same_weights(net, model, 1e-6)

    first.bias.constraint = keras.constraints.NonNeg()
    with pytest.raises(Unsupported, match="bias_constraint"):
        from_keras(model)


def frozen_bias():
    model = sequential(layers.Dense(2))
    model.layers[0].bias.trainable = False
    return model


def with_exclusions():
    optimizer = optimizers.AdamW()
    optimizer.exclude_from_weight_decay(var_names=["bias"])
    return optimizer


class Doubled(layers.Dense):
    def call(self, inputs):
        return 2 * super().call(inputs)


LAYERS = {
    "PReLU": layers.PReLU,
    "rms_scaling": lambda: layers.LayerNormalization(rms_scaling=True),
    "invert": lambda: layers.Normalization(mean=0.0, variance=1.0, invert=True),
    "Doubled": lambda: Doubled(2),
    "kernel_constraint": lambda: layers.Dense(2, kernel_constraint="non_neg"),
    "activity_regularizer": lambda: layers.Dense(2, activity_regularizer="l2"),
    "OrthogonalRegularizer": lambda: layers.Dense(2, kernel_regularizer="orthogonal_regularizer"),
    "lora_rank": lambda: layers.Dense(2, lora_rank=1),
    "selu": lambda: layers.Dense(2, activation="selu"),
    "<lambda>": lambda: layers.Activation(lambda x: x),
    "mixed_float16": lambda: layers.Dense(2, dtype="mixed_float16"),
    "max_value": lambda: layers.ReLU(max_value=6),
    "threshold": lambda: layers.ReLU(threshold=0.1),
    "noise_shape": lambda: layers.Dropout(0.5, noise_shape=(1, 4)),
    "center": lambda: layers.BatchNormalization(center=False),
    "gamma_regularizer": lambda: layers.BatchNormalization(gamma_regularizer="l2"),
    "axis": lambda: layers.Softmax(axis=0),
    "scale": lambda: layers.Rescaling([1.0, 2.0, 3.0, 4.0]),
}
IMAGE_LAYERS = {
    "interpolation": lambda: layers.UpSampling2D(interpolation="bilinear"),
    "keepdims": lambda: layers.GlobalAveragePooling2D(keepdims=True),
    "axis=1": lambda: layers.BatchNormalization(axis=1),
    "TimeDistributed": lambda: layers.TimeDistributed(layers.Flatten()),
    "groups": lambda: layers.Conv2D(2, 2, groups=2),
    "data_format": lambda: layers.MaxPooling2D(data_format="channels_first"),
}
SEQUENCE_LAYERS = {
    "recurrent_dropout": lambda: layers.LSTM(2, recurrent_dropout=0.5),
    "recurrent_activation": lambda: layers.LSTM(2, recurrent_activation="hard_sigmoid"),
    "reset_after": lambda: layers.GRU(2, reset_after=False),
    "zero_output_for_mask": lambda: layers.GRU(2, zero_output_for_mask=True),
    "backward_layer": lambda: layers.Bidirectional(
        layers.GRU(2), backward_layer=layers.LSTM(2, go_backwards=True)
    ),
}
COMPILE_OPTIONS = {
    "amsgrad": lambda: {"optimizer": optimizers.Adam(amsgrad=True)},
    "use_ema": lambda: {"optimizer": optimizers.SGD(use_ema=True)},
    "gradient_accumulation_steps": lambda: {"optimizer": optimizers.SGD(gradient_accumulation_steps=2)},
    "exclude_from_weight_decay": lambda: {"optimizer": with_exclusions()},
    "Lion": lambda: {"optimizer": "lion"},
    "PolynomialDecay": lambda: {"optimizer": optimizers.SGD(optimizers.schedules.PolynomialDecay(0.1, 5))},
    "warmup_target": lambda: {
        "optimizer": optimizers.SGD(optimizers.schedules.CosineDecay(0.1, 5, warmup_target=1.0))
    },
    "label_smoothing": lambda: {"loss": losses.CategoricalCrossentropy(True, label_smoothing=0.1)},
    "reduction": lambda: {"loss": losses.MeanSquaredError(reduction="sum")},
    "from_logits=True": lambda: {"loss": "categorical_crossentropy"},
    "hinge": lambda: {"loss": "hinge"},
    "loss_weights": lambda: {"loss_weights": [2.0]},
}


@pytest.mark.parametrize(
    "name", [*LAYERS, *IMAGE_LAYERS, *SEQUENCE_LAYERS, *COMPILE_OPTIONS, "frozen weights"]
)
def test_what_is_unsupported_is_named(name):
    if name in LAYERS:
        model = sequential(LAYERS[name]())
    elif name in IMAGE_LAYERS:
        model = sequential(IMAGE_LAYERS[name](), layers.Flatten(), shape=(4, 4, 2))
    elif name in SEQUENCE_LAYERS:
        model = sequential(SEQUENCE_LAYERS[name](), shape=(4, 2))
    elif name in COMPILE_OPTIONS:
        model = sequential(layers.Dense(2), **COMPILE_OPTIONS[name]())
    else:
        model = frozen_bias()
    with pytest.raises(Unsupported, match=name):
        from_keras(model)


def test_a_layer_used_twice_is_refused():
    shared = sequential(layers.Dense(4))
    with pytest.raises(Unsupported, match="more than once"):
        from_keras(sequential(shared, keras.Sequential([shared.layers[0]])))


def test_an_unsupported_loss_and_optimizer_can_be_replaced():
    model = sequential(layers.Dense(2), loss="hinge", optimizer="lion")
    net = from_keras(model, loss=nn.Huber(), optimizer=nn.Adam())
    assert (net.loss, net.optimizer) == (nn.Huber(), nn.Adam())


@pytest.mark.parametrize(
    ("activation", "loss"),
    [("softmax", nn.CrossEntropy()), ("sigmoid", nn.BinaryCrossEntropy()), (None, nn.MeanSquaredError())],
)
def test_a_model_that_was_never_compiled(activation, loss):
    assert from_keras(sequential(layers.Dense(2, activation=activation))).loss == loss


def test_a_model_without_weights_is_refused():
    with pytest.raises(ValueError, match=r"keras\.Input"):
        from_keras(keras.Sequential([layers.Dense(2)]))


def threes(shape, dtype=None):
    return keras.ops.full(shape, 3, dtype)


@pytest.mark.parametrize("initializer", [keras.initializers.RandomUniform(-1, 1), threes])
def test_a_foreign_initializer_is_named_and_its_weights_are_kept(initializer):
    model = sequential(layers.Dense(2, kernel_initializer=initializer))
    with pytest.warns(UserWarning, match="RandomUniform|threes"):
        assert_same_weights(from_keras(model), model, 0)


def test_a_users_subclass_has_no_twin():
    @dataclass(frozen=True)
    class Shifted(nn.ReLU):
        def function(self, x):
            return super().function(x - 1)

    with pytest.raises(Unsupported, match="layer 'shifted': Shifted"):
        to_keras(nn.Network([nn.Dense(2), Shifted()], 3))
