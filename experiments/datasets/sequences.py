"""The two bundled sets of sequences. A `folder` may hold another file of the same name and form."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from experiments.datasets.arrays import read_npz
from experiments.datasets.dataset import DataError, Dataset, reading

BUNDLED = Path(__file__).with_name("sequence_files")
LETTERS = ".abcdefghijklmnopqrstuvwxyz"  # by token; the first starts and ends a name
STEPS, IGNORED = 16, -1
TEST_NAMES, MAX_NAMES_BYTES = 1000, 2**24


def load_mnist1d(folder: Path | None = None) -> Dataset:
    """Rows of shape (40, 1), and their digits."""
    parts, path = ("x_train", "y_train", "x_test", "y_test"), _find("mnist1d.npz", folder)
    arrays = read_npz(path, parts)
    for x, y in (arrays[:2], arrays[2:]):
        fits = x.dtype.kind == "f" and x.shape[1:] == (40,) and y.shape == x.shape[:1] and len(y)
        if not (fits and np.isfinite(x).all() and np.isin(y, range(10)).all()):
            raise DataError(f"{path} must hold rows of 40 finite floats, each with a label from 0 to 9")
    standard = all(map(np.array_equal, arrays, read_npz(BUNDLED / path.name, parts)))
    x_train, x_test = (x[..., None].astype(np.float32) for x in arrays[::2])
    y_train, y_test = (y.astype(int) for y in arrays[1::2])
    return Dataset(x_train, y_train, x_test, y_test, "MNIST-1D", tuple("0123456789"), standard=standard)


def load_names(folder: Path | None = None) -> Dataset:
    """As `encode` gives them, in one fixed random order. The test set is 1,000 names, or at most a tenth."""
    names = _read_names(_find("names.txt", folder))
    x, y = encode(np.random.default_rng(0).permutation(names).tolist())
    cut, standard = min(TEST_NAMES, len(x) // 10), names == _read_names(BUNDLED / "names.txt")
    return Dataset(x[cut:], y[cut:], x[:cut], y[:cut], "Names", tuple(LETTERS), standard=standard)


def encode(names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Inputs are token 0 and then the name. Each target is the next token, and `IGNORED` after the end."""
    y = np.array([[LETTERS.find(letter) for letter in f"{name}.".ljust(STEPS)] for name in names])
    return np.pad(y[:, :-1].clip(min=0), ((0, 0), (1, 0))).astype(np.float32), y


def decode(tokens: np.ndarray) -> list[str]:
    """The names in rows of inputs."""
    return ["".join(LETTERS[int(token)] for token in row[1:]).partition(".")[0] for row in tokens]


def _find(name: str, folder: Path | None) -> Path:
    inner = Path(folder or BUNDLED, Path(name).stem, name)
    return inner if inner.exists() else Path(folder or BUNDLED, name)


def _read_names(path: Path) -> list[str]:
    with reading(path, "UTF-8 text", MAX_NAMES_BYTES):
        lines = [line.strip().lower() for line in path.read_text("utf-8-sig").splitlines()]
    for number, line in enumerate(lines, 1):
        if not re.fullmatch(f"[a-z]{{0,{STEPS - 1}}}", line):
            raise DataError(
                f"{path}, line {number}: {line[:40]!r} is not 1 to {STEPS - 1} letters from a to z"
            )
    if len(names := list(filter(None, lines))) < 10:
        raise DataError(f"{path} has {len(names)} names; it needs 10 or more, one on each line")
    return names
