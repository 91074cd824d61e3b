"""Models as Keras users write them: each predicts and trains on in ournet, or is refused by name."""

import numpy as np
import pytest

from keras_ref import Unsupported, from_keras, keras, precision
from tests.keras_ref.parity import assert_close

layers, ops = keras.layers, keras.ops
Dense = layers.Dense


def model_of(function, shape, dtype=None):
    inputs = keras.Input(shape, dtype=dtype)
    return keras.Model(inputs, function(inputs))


def through(x, *its_layers):
    for layer in its_layers:
        x = layer(x)
    return x


def wide_and_deep(x):
    deep = through(x[:, 1:], Dense(4, kernel_initializer=keras.initializers.HeNormal(1)), layers.ReLU())
    return Dense(2)(layers.concatenate([x[..., :2], deep, Dense(2)(x), x], axis=1))


def gates_and_sums(x):
    a = Dense(4, keras.activations.tanh)(x / 2 - 1)
    gated = layers.Multiply()([a, layers.Activation("sigmoid")(Dense(4)(a))])
    return layers.Average()([x, gated, x * ops.tanh(Dense(4)(x))]) + Dense(4)(x)


def objects_for_names(x):
    x = through(x, Dense(4, layers.LeakyReLU(0.25)), Dense(4, layers.Activation("tanh")), Dense(4, ops.silu))
    return through(x, layers.ReLU(negative_slope=0.125), Dense(3), layers.Activation(layers.ELU(0.5)))


def sum_with_a_shared_start(x):
    a = Dense(4, "tanh")(x)
    return ops.concatenate([layers.add([a, x, Dense(4)(a)]), 3 - x], axis=-1)


def nested_with_repeated_names(x):
    def block():
        return model_of(lambda h: h + Dense(4, "tanh", name="inner")(h), (4,))

    return through(x, block(), keras.Sequential([block(), layers.Identity()]), Dense(2, name="inner"))


def fine_tuning(x):
    base = keras.Sequential([Dense(4), layers.BatchNormalization(), layers.Dropout(0.5), Dense(3)])
    base.trainable = False
    base.layers[-1].trainable = True
    return Dense(2)(base(x, training=False))


def adapted(x):
    scale = layers.Normalization()
    scale.adapt(np.random.default_rng(0).normal(3, 2, (20, 4)))
    return through(x, scale, layers.Normalization(None, mean=0.5, variance=4.0), Dense(2))


def u_net(x):
    pool = layers.MaxPooling2D()  # it has no weights to share
    top = layers.Conv2D(2, 3, padding="same", activation="tanh")(x)
    middle = through(top, pool, layers.Conv2D(3, 1), layers.BatchNormalization(axis=3))
    bottom = through(middle, pool, layers.Conv2DTranspose(2, 2, strides=2))
    up = layers.UpSampling2D()(layers.Concatenate(axis=3)([bottom, middle]))
    return layers.Conv2D(1, 1)(layers.Concatenate()([top, up]))


def last_step(x):
    return Dense(2)(layers.GRU(3, return_sequences=True, unroll=True)(x)[:, -1, :])


def embedded_column(x):
    return Dense(2)(layers.concatenate([layers.Embedding(5, 2)(x[:, 0]), Dense(2)(x[:, 1:])]))


def embedded(x):
    return layers.Embedding(5, 4, mask_zero=True)(x)


def attend(x):
    return layers.MultiHeadAttention(2, 4)(x, x, use_causal_mask=True)


def pre_norm(x):
    x = embedded(x)
    return Dense(2)(layers.Add()([x, attend(layers.LayerNormalization()(x))]))


def post_norm(x):
    x = embedded(x)
    return through([x, attend(x)], layers.Add(), layers.LayerNormalization(), layers.GlobalAveragePooling1D())


def masked_sum(x):
    x = embedded(x)
    return layers.GlobalAveragePooling1D()(x + Dense(4)(x[..., ::-1]))


def tagger(x):
    both_ways = layers.Bidirectional(layers.LSTM(2, return_sequences=True))
    return through(embedded(x), both_ways, layers.TimeDistributed(Dense(2, "tanh")))


def stacked(x):
    return through(embedded(x), layers.GRU(3, return_sequences=True), layers.SimpleRNN(2))


def masked_nested(x):
    return through(embedded(x), keras.Sequential([Dense(3)]), layers.GlobalAveragePooling1D())


FLAT = [
    wide_and_deep,
    gates_and_sums,
    objects_for_names,
    sum_with_a_shared_start,
    nested_with_repeated_names,
    fine_tuning,
    adapted,
]
TOKENS = [embedded_column, pre_norm, post_norm, masked_sum, tagger, stacked, masked_nested]
SHAPES = dict.fromkeys(FLAT, (4,)) | dict.fromkeys(TOKENS, (5,)) | {u_net: (4, 4, 1), last_step: (3, 2)}


def assert_trains_alike(model, x):
    """Where Keras loses a mask, so must the network. Each momentum must find its parameter."""
    y = np.random.default_rng(1).standard_normal(model(x).shape)
    model.compile(keras.optimizers.SGD(2**-6, momentum=0.5), "mse", run_eagerly=True)
    model.train_on_batch(x, y)
    net = from_keras(model)
    assert_close(net.predict(x, engine="numpy"), model(x))
    assert_close(net.fit(x, y, engine="numpy").loss[0], model.train_on_batch(x, y))
    assert_close(net.predict(x, engine="numpy"), model(x))
    return net


@pytest.mark.parametrize("function", SHAPES)
def test_it_trains_on_in_ournet(function):
    rng, shape = np.random.default_rng(0), SHAPES[function]
    x = rng.integers(0, 5, (6, *shape)) if function in TOKENS else rng.standard_normal((6, *shape))
    keras.utils.set_random_seed(0)
    with precision("float64"):
        assert_trains_alike(model_of(function, shape, "int32" if function in TOKENS else None), x)


@pytest.mark.parametrize("function", [pre_norm, stacked])
def test_a_sequence_of_unknown_length(function):
    x = np.random.default_rng(0).integers(0, 5, (4, 6))
    with precision("float64"):
        model = model_of(function, (None,), "int64")
        net = assert_trains_alike(model, x)
        assert_close(net.predict(x[:, :3]), model(x[:, :3]))
    assert net.input_shape == (None,)


def test_layers_keep_their_names():
    model = model_of(lambda x: through(x, Dense(3, "relu"), Dense(2, name="head")), (4,))
    net, hidden, x = from_keras(model), model.layers[1], np.eye(4, dtype="float32")
    assert_close(net.predict(x, layer=hidden.name), hidden(x), 1e-6)
    assert_close(net.get_weights("head")[0], model.get_layer("head").kernel.numpy(), 0)


def crossing(x):
    a = Dense(4)(x)
    return Dense(4)(x + a) + a


def interleaved(x):
    a = Dense(4)(x)
    return layers.concatenate([a, x, Dense(4)(a)])


def uneven_average(x):
    a = Dense(4)(x)
    return layers.average([x, a, Dense(4)(a)])


def shared(x):
    layer = Dense(4)
    return layer(layer(x))


def dropout_before_attention(x):
    x = layers.Masking()(x)
    return layers.Add()([x, attend(layers.Dropout(0.5)(x))])


REFUSED = [
    ("skips that cross", crossing),
    ("skips that cross", interleaved),
    ("skips that cross", uneven_average),
    ("more than once", shared),
    ("2 outputs", lambda x: [Dense(2)(x), Dense(2)(x)]),
    ("several outputs", lambda x: layers.GRU(2, return_state=True)(x)[1]),
    ("a constant", lambda x: layers.Add()([x, ops.ones((1, 3, 4))])),
    ("mask_zero", lambda x: layers.Embedding(3, 2, mask_zero=True)(x[:, 0, 0])),
    ("PReLU", lambda x: Dense(2, layers.PReLU())(x)),
    ("Maximum", lambda x: layers.maximum([x, Dense(4)(x)])),
    ("Subtract", lambda x: x - Dense(4)(x)),
    ("operation Mean", lambda x: ops.mean(x, axis=1)),
    ("axis=1", lambda x: layers.concatenate([x, x], axis=1)),
    ("cannot multiply", lambda x: x * Dense(1)(x)),
    ("batch's rows", lambda x: x[1:, :]),
    ("another tensor", lambda x: layers.MultiHeadAttention(1, 2)(x, Dense(4)(x))),
    ("value_dim", lambda x: layers.MultiHeadAttention(1, 2, 3)(x, x)),
    ("attention_mask=", lambda x: layers.MultiHeadAttention(1, 2)(x, x, attention_mask=np.ones((1, 3, 3)))),
    ("initial_state=", lambda x: layers.GRU(4)(x, initial_state=x[:, 0])),
    ("training=True", lambda x: layers.Dropout(0.5)(x, training=True)),
    ("training=False", lambda x: layers.BatchNormalization()(x, training=False)),
    ("only in training", dropout_before_attention),
]


@pytest.mark.parametrize(("reason", "function"), REFUSED)
def test_any_other_graph_is_refused(reason, function):
    with pytest.raises(Unsupported, match=reason):
        from_keras(model_of(function, (3, 4)))


def test_several_inputs_and_subclasses_are_refused():
    class Custom(keras.Model):
        pass

    inputs = [keras.Input((2,)), keras.Input((2,))]
    with pytest.raises(Unsupported, match="2 inputs"):
        from_keras(keras.Model(inputs, layers.add(inputs)))
    with pytest.raises(Unsupported, match="Custom"):
        from_keras(Custom())
