"""The layers. Start with `base.py`, then `dense.py`, `activations.py`, and `Sequential` in `blocks.py`.

A new layer goes in a file here and in the list below, which is all that model files and both engines need.
"""

from ournet.layers.activations import ELU, GELU, LeakyReLU, ReLU, Sigmoid, SiLU, Softmax, Softplus, Tanh
from ournet.layers.attention import MultiHeadAttention
from ournet.layers.base import Activation, Layer, Mode, Named, Parameter
from ournet.layers.blocks import Branches, Residual, Sequential
from ournet.layers.cells import GRU, LSTM, SimpleRNN
from ournet.layers.convolution import Conv1D, Conv2D, Conv2DTranspose
from ournet.layers.dense import Dense
from ournet.layers.dropout import Dropout
from ournet.layers.embedding import Embedding, Masking, PositionEmbedding
from ournet.layers.normalization import BatchNormalization, LayerNormalization, Rescaling, UnitNormalization
from ournet.layers.pooling import (
    AveragePooling1D,
    AveragePooling2D,
    GlobalAveragePooling1D,
    GlobalAveragePooling2D,
    GlobalMaxPooling1D,
    GlobalMaxPooling2D,
    MaxPooling1D,
    MaxPooling2D,
)  # fmt: skip
from ournet.layers.preprocessing import Normalization
from ournet.layers.recurrent import Bidirectional
from ournet.layers.reshaping import Columns, Flatten, RepeatVector, Reshape, UpSampling2D, ZeroPadding1D

BASES = ("Activation", "Layer", "Mode", "Named", "Parameter")  # for writing a layer
__all__ = [
    "ELU", "GELU", "GRU", "LSTM", "Activation", "AveragePooling1D", "AveragePooling2D", "BatchNormalization",
    "Bidirectional", "Branches", "Columns", "Conv1D", "Conv2D", "Conv2DTranspose", "Dense", "Dropout",
    "Embedding", "Flatten", "GlobalAveragePooling1D", "GlobalAveragePooling2D", "GlobalMaxPooling1D",
    "GlobalMaxPooling2D", "Layer", "LayerNormalization", "LeakyReLU", "Masking", "MaxPooling1D",
    "MaxPooling2D", "Mode", "MultiHeadAttention", "Named", "Normalization", "Parameter", "PositionEmbedding",
    "ReLU", "RepeatVector", "Rescaling", "Reshape", "Residual", "Sequential", "SiLU", "Sigmoid", "SimpleRNN",
    "Softmax", "Softplus", "Tanh", "UnitNormalization", "UpSampling2D", "ZeroPadding1D",
]  # fmt: skip
