"""A neural network from scratch in NumPy. To read backpropagation, start at `ournet/step.py`."""

from ournet import layers
from ournet.checks.gradients import GradientError, check_gradients
from ournet.data.sequences import pad_sequences
from ournet.engines.errors import Untraceable
from ournet.fitting.callbacks import Callback
from ournet.fitting.history import History
from ournet.fitting.monitors import EarlyStopping, ModelCheckpoint, ReduceLROnPlateau
from ournet.fitting.training import DivergenceError
from ournet.layers import *  # noqa: F403 (each layer is public)
from ournet.li_and_singh import neural_network
from ournet.losses import BinaryCrossEntropy, CrossEntropy, Huber, Loss, MeanAbsoluteError, MeanSquaredError
from ournet.network import Network, load
from ournet.optimizers import SGD, Adagrad, Adam, AdamW, Optimizer, RMSprop
from ournet.regularizers import L1, L1L2, L2, Regularizer
from ournet.schedules import CosineDecay, ExponentialDecay, Schedule

__all__ = [
    "L1", "L1L2", "L2", "SGD", "Adagrad", "Adam", "AdamW", "BinaryCrossEntropy", "Callback", "CosineDecay",
    "CrossEntropy", "DivergenceError", "EarlyStopping", "ExponentialDecay", "GradientError", "History",
    "Huber", "Loss", "MeanAbsoluteError", "MeanSquaredError", "ModelCheckpoint", "Network", "Optimizer",
    "RMSprop", "ReduceLROnPlateau", "Regularizer", "Schedule", "Untraceable", "check_gradients", "load",
    "neural_network", "pad_sequences",
]  # fmt: skip
__all__ += layers.__all__
