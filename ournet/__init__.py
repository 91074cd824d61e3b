"""A neural network from scratch in NumPy. To read backpropagation, start at `ournet/step.py`."""

from ournet.callbacks import Callback, EarlyStopping
from ournet.engines import Untraceable
from ournet.gradient_check import GradientError, check_gradients
from ournet.history import History
from ournet.layers import (
    ELU,
    GELU,
    Activation,
    AveragePooling2D,
    BatchNormalization,
    Conv2D,
    Dense,
    Dropout,
    Flatten,
    Layer,
    LeakyReLU,
    MaxPooling2D,
    Mode,
    Parameter,
    ReLU,
    Rescaling,
    Sigmoid,
    SiLU,
    Softmax,
    Tanh,
    UnitNormalization,
)  # fmt: skip
from ournet.losses import BinaryCrossEntropy, CrossEntropy, Huber, Loss, MeanAbsoluteError, MeanSquaredError
from ournet.network import Network
from ournet.one_step import neural_network
from ournet.optimizers import SGD, Adagrad, Adam, AdamW, Optimizer, RMSprop
from ournet.regularizers import L1, L1L2, L2, Regularizer
from ournet.schedules import CosineDecay, ExponentialDecay, Schedule
from ournet.storage import load
from ournet.training import DivergenceError

__all__ = [
    "ELU", "GELU", "L1", "L1L2", "L2", "SGD", "Activation", "Adagrad", "Adam", "AdamW", "AveragePooling2D",
    "BatchNormalization", "BinaryCrossEntropy", "Callback", "Conv2D", "CosineDecay", "CrossEntropy", "Dense",
    "DivergenceError", "Dropout", "EarlyStopping", "ExponentialDecay", "Flatten", "GradientError", "History",
    "Huber", "Layer", "LeakyReLU", "Loss", "MaxPooling2D", "MeanAbsoluteError", "MeanSquaredError", "Mode",
    "Network", "Optimizer", "Parameter", "RMSprop", "ReLU", "Regularizer", "Rescaling", "Schedule", "SiLU",
    "Sigmoid", "Softmax", "Tanh", "UnitNormalization", "Untraceable", "check_gradients", "load",
    "neural_network",
]  # fmt: skip
