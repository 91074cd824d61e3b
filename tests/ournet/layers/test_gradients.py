"""Blocks, and layers for sequences and images, against central differences."""

import numpy as np
import pytest

import ournet as nn
from ournet import Dense

SEQUENCE, IMAGE = (5, 3), (4, 5, 2)
LAYERS = [
    (Dense(3, "tanh"), SEQUENCE),
    (nn.Softplus(), (5,)),
    (nn.LayerNormalization(), SEQUENCE),
    (nn.Normalization(), SEQUENCE),
    (nn.Reshape((3, -1)), SEQUENCE),
    (nn.Columns([2, 0, 2]), SEQUENCE),
    (nn.RepeatVector(3), (5,)),
    (nn.ZeroPadding1D((2, 1)), SEQUENCE),
    (nn.UpSampling2D((2, 3)), IMAGE),
    (nn.Conv1D(4, 3, strides=2, padding="same"), SEQUENCE),
    (nn.Conv1D(4, 2, padding="causal", dilation_rate=3), SEQUENCE),
    (nn.Conv2D(3, 2, padding="same", dilation_rate=(2, 1)), IMAGE),
    (nn.Conv2DTranspose(3, (3, 2), strides=(2, 3)), IMAGE),
    (nn.Conv2DTranspose(3, 3, strides=2, padding="same", use_bias=False), IMAGE),
    (nn.MaxPooling1D(3, 2, "same"), SEQUENCE),
    (nn.AveragePooling1D(3, 2, "same"), SEQUENCE),
    (nn.GlobalAveragePooling1D(), SEQUENCE),
    (nn.GlobalMaxPooling1D(), SEQUENCE),
    (nn.GlobalAveragePooling2D(), IMAGE),
    (nn.GlobalMaxPooling2D(), IMAGE),
    (nn.Embedding(7, 3), (5,)),
    (nn.PositionEmbedding(), SEQUENCE),
    (nn.Masking(), SEQUENCE),
    (nn.SimpleRNN(4, "softplus", return_sequences=True), SEQUENCE),
    (nn.GRU(4, go_backwards=True, return_sequences=True, dropout=0.25), SEQUENCE),
    (nn.GRU(4, use_bias=False), SEQUENCE),
    (nn.LSTM(4), SEQUENCE),
    (nn.Bidirectional(nn.LSTM(2, return_sequences=True), "mul"), SEQUENCE),
    (nn.MultiHeadAttention(2, 3, use_causal_mask=True, dropout=0.25), SEQUENCE),
    (nn.MultiHeadAttention(1, 2, use_bias=False), SEQUENCE),
    (nn.Residual([nn.BatchNormalization(), Dense(4, "gelu")], shortcut=Dense(4)), SEQUENCE),
    *(
        (nn.Branches([[], [Dense(3, "tanh")], [nn.Dropout(0.5)]], merge), SEQUENCE)
        for merge in nn.layers.blocks.MERGES
    ),
]
MASKED = [
    nn.SimpleRNN(3),
    nn.GRU(3, return_sequences=True),
    nn.LSTM(3, go_backwards=True),
    nn.Bidirectional(nn.GRU(2, return_sequences=True)),
    nn.MultiHeadAttention(2, 2, use_causal_mask=True),
    nn.BatchNormalization(),
    nn.GlobalAveragePooling1D(),
]


@pytest.mark.parametrize(("layer", "shape"), LAYERS, ids=[type(layer).__name__ for layer, _ in LAYERS])
def test_gradients(layer, shape):
    assert max(nn.check_gradients(layer, shape).values()) < 1e-6


@pytest.mark.parametrize("layer", MASKED, ids=lambda layer: type(layer).__name__)
def test_gradients_with_padding(layer):
    assert (
        max(nn.check_gradients(nn.Sequential([nn.Embedding(3, 4, mask_zero=True), layer]), (5,)).values())
        < 1e-6
    )


def test_a_layers_activation_is_checked_with_it(monkeypatch):
    monkeypatch.setattr(nn.ReLU, "chain", lambda self, delta, x, y: delta)
    with pytest.raises(nn.GradientError):
        nn.check_gradients(Dense(3, "relu"))


def test_a_row_of_nothing_but_padding_gives_zeros():
    block = nn.Residual([nn.LayerNormalization(), nn.MultiHeadAttention(2, 2)])
    net = nn.Network([nn.Embedding(5, 4, mask_zero=True), block, nn.GlobalAveragePooling1D()], 3)
    assert np.array_equal(net.predict([[0, 0, 0]]), np.zeros((1, 4)))
