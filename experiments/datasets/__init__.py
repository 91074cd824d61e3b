"""The experiments' data. Loaders are plain functions, so a `functools.partial` of one can be pickled."""

from experiments.datasets.dataset import DataError, Dataset
from experiments.datasets.images import load_fashion_mnist, load_mnist, load_notmnist
from experiments.datasets.sequences import load_mnist1d, load_names
from experiments.datasets.sine import SINE_RANGE, load_sine

__all__ = [
    "SINE_RANGE",
    "DataError",
    "Dataset",
    "load_fashion_mnist",
    "load_mnist",
    "load_mnist1d",
    "load_names",
    "load_notmnist",
    "load_sine",
]
