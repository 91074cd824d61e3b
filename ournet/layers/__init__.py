"""The layers. Start with `base.py`, then `dense.py` and `activations.py`."""

from ournet.layers.activations import ELU, GELU, LeakyReLU, ReLU, Sigmoid, SiLU, Softmax, Tanh
from ournet.layers.base import Activation, Layer, Mode, Parameter
from ournet.layers.convolution import Conv2D
from ournet.layers.dense import Dense
from ournet.layers.dropout import Dropout
from ournet.layers.flatten import Flatten
from ournet.layers.normalization import BatchNormalization, Rescaling, UnitNormalization
from ournet.layers.pooling import AveragePooling2D, MaxPooling2D

__all__ = [
    "ELU", "GELU", "Activation", "AveragePooling2D", "BatchNormalization", "Conv2D", "Dense", "Dropout",
    "Flatten", "Layer", "LeakyReLU", "MaxPooling2D", "Mode", "Parameter", "ReLU", "Rescaling", "SiLU",
    "Sigmoid", "Softmax", "Tanh", "UnitNormalization",
]  # fmt: skip
