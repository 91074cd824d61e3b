"""Small data files, written from the formats' specifications."""

import gzip
import struct

import numpy as np

IDX_NAMES = [
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
]

_rng = np.random.default_rng(0)
ARRAYS = {
    "x_train": _rng.integers(0, 256, (30, 28, 28), np.uint8),
    "y_train": np.arange(30, dtype=np.uint8) % 10,
    "x_test": _rng.integers(0, 256, (10, 28, 28), np.uint8),
    "y_test": np.arange(10, dtype=np.uint8)[::-1],
}


def idx_bytes(array, type_code=0x08):
    return struct.pack(f">HBB{array.ndim}I", 0, type_code, array.ndim, *array.shape) + array.tobytes()


def write_idx_set(folder, rename=lambda name: name + ".gz", pack=gzip.compress):
    for name, array in zip(IDX_NAMES, ARRAYS.values(), strict=True):
        path = folder / rename(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pack(idx_bytes(array)))


def assert_is_the_small_set(data):
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(getattr(data, name), array.reshape(len(array), -1).squeeze())
