"""Find and read an MNIST-like data set in a folder, in any of the forms that it is passed round in."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from experiments.datasets.arrays import read_idx, read_npz
from experiments.datasets.dataset import MAX_CSV_BYTES, DataError, reading

IMAGE_SHAPE = (28, 28)
CLASSES = 10
IDX_NAMES = {
    "train": ("train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz"),
    "test": ("t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte.gz"),
}

Part = tuple[np.ndarray, np.ndarray]  # images and labels


def read_parts(location: Path, key: str, parts: Sequence[str]) -> list[Part]:
    """Read the "train" and "test" parts of the set `key` from IDX files, Keras's NPZ or Kaggle's CSV."""
    if location.is_file() and location.suffix.lower() == ".npz":
        return _read_npz(location, parts)
    idx_names = [name for part in parts for name in IDX_NAMES[part]]
    with reading(location, "a folder"):
        for files in _listings(location, key):
            if paths := _find(files, idx_names):
                pairs = zip(paths[::2], paths[1::2], strict=True)
                return [_checked(read_idx(x), read_idx(y), f"{x} and {y.name}") for x, y in pairs]
            if paths := _find(files, [f"{key}.npz"]):
                return _read_npz(paths[0], parts)
            for prefix in (key, ""):
                if paths := _find(files, [f"{prefix}{part}.csv" for part in parts]):
                    return [_read_csv(path) for path in paths]
        found = _listing(location) if location.is_dir() else {}
    missing = ", ".join(name for name in idx_names if _plain(name) not in found)
    raise DataError(
        f"{location} {'lacks the data' if location.is_dir() else 'is not a folder'}: put {missing} there "
        f"(gzipped or not), or {key}.npz, or {' and '.join(f'{key}_{part}.csv' for part in parts)}"
    )


def _plain(name: str) -> str:
    """A name without what copies disagree on: case, punctuation and ".gz"."""
    return re.sub(r"[^a-z0-9]", "", name.lower().removesuffix(".gz"))


def _listing(folder: Path) -> dict[str, Path]:
    return {_plain(path.name): path for path in sorted(folder.iterdir(), reverse=True) if path.is_file()}


def _listings(folder: Path, key: str) -> list[dict[str, Path]]:
    """The files of a subfolder named after the set, then of the folder. Torchvision adds a "raw" level."""
    if not folder.is_dir():
        return []
    named = [path for path in sorted(folder.iterdir()) if _plain(path.name) == _plain(key)]
    places = [place for parent in (*named, folder) for place in (parent, parent / "raw")]
    return [_listing(place) for place in places if place.is_dir()]


def _find(files: dict[str, Path], names: Sequence[str]) -> list[Path]:
    """Every named file, or nothing."""
    paths = [files[_plain(name)] for name in names if _plain(name) in files]
    return paths if len(paths) == len(names) else []


def _read_npz(path: Path, parts: Sequence[str]) -> list[Part]:
    arrays = [read_npz(path, [f"x_{part}", f"y_{part}"]) for part in parts]
    return [_checked(images, labels, str(path)) for images, labels in arrays]


def _read_csv(path: Path) -> Part:
    kind = "a CSV file of integers from 0 to 255"
    with reading(path, kind, MAX_CSV_BYTES), open(path, encoding="utf-8-sig") as file:
        header_rows = int(not file.readline().lstrip('"')[:1].isdigit())
        file.seek(0)
        with warnings.catch_warnings(action="ignore"):  # a file with no rows is reported below
            table = np.loadtxt(file, np.uint8, delimiter=",", quotechar='"', skiprows=header_rows, ndmin=2)
    if table.shape[1] != 1 + np.prod(IMAGE_SHAPE):
        raise DataError(f"{path} has {table.shape[1]} columns; expected the label and then 784 pixels")
    return _checked(table[:, 1:], table[:, 0], str(path))


def _checked(images: np.ndarray, labels: np.ndarray, source: str) -> Part:
    if images.shape[1:] not in (IMAGE_SHAPE, (*IMAGE_SHAPE, 1), (np.prod(IMAGE_SHAPE),)) or not len(images):
        raise DataError(f"{source}: expected 28 x 28 images, found an array of shape {images.shape}")
    if labels.shape not in ((len(images),), (len(images), 1)):
        raise DataError(f"{source}: {len(images):,} images, but labels of shape {labels.shape}")
    if images.dtype.kind not in "iu" or images.min() < 0 or images.max() > 255:
        raise DataError(f"{source}: pixels must be integers from 0 to 255 (these are {images.dtype.name})")
    labels = labels.ravel()
    if (wrong := np.flatnonzero(~np.isin(labels, range(CLASSES)))).size:
        raise DataError(f"{source}: the label of image {wrong[0] + 1} is {labels[wrong[0]]}, not 0 to 9")
    return images.reshape(-1, *IMAGE_SHAPE), labels.astype(np.int32)
