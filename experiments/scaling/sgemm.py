"""Large square float32 products in each library. Their kernels differ, so NumPy's may not be the fastest."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from functools import partial

import numpy as np

SIDE = 1024
OPERATIONS = 2 * SIDE**3

Product = Callable[[], object]


def _numpy(left: np.ndarray, right: np.ndarray) -> Product:
    return partial(np.matmul, left, right, out=np.empty_like(left))


def _jax(left: np.ndarray, right: np.ndarray) -> Product:
    jax = importlib.import_module("jax")
    multiply, operands = jax.jit(jax.numpy.matmul), jax.device_put((left, right))
    return lambda: multiply(*operands).block_until_ready()


def _tensorflow(left: np.ndarray, right: np.ndarray) -> Product:
    tf = importlib.import_module("tensorflow")
    return partial(tf.matmul, tf.constant(left), tf.constant(right))


def _torch(left: np.ndarray, right: np.ndarray) -> Product:
    torch = importlib.import_module("torch")
    return partial(torch.mm, torch.from_numpy(left), torch.from_numpy(right), out=torch.empty(left.shape))


LIBRARIES = {"numpy": _numpy, "jax": _jax, "tensorflow": _tensorflow, "torch": _torch}


def square_product(library: str) -> Product:
    """One product of `OPERATIONS` operations, already called once."""
    product = LIBRARIES[library](*np.random.default_rng(0).random((2, SIDE, SIDE), np.float32))
    product()
    return product
