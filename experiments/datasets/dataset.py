"""What every loader returns, and the errors and size limits that they share."""

import math
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

MAX_VALUES = 2**30  # per array: 4 GiB as float32
MAX_CSV_BYTES = 2**28
LARGEST_VALUE = float(np.finfo(np.float32).max)


class DataError(ValueError):
    """Data that is missing or unusable. The message is written for the user."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """Inputs are floats. Targets are class numbers, (rows,) or (rows, steps), or floats (rows, outputs)."""

    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray
    name: str = ""
    class_names: tuple[str, ...] = ()  # empty for regression
    notes: tuple[str, ...] = ()  # how a user's file was understood
    standard: bool = True  # False if it stands in for a published set, and differs from it
    cautions: tuple[str, ...] = ()  # what in a user's file may spoil the results
    columns: tuple[str, ...] = ()  # of a table: the column that each input comes from
    target_scale: tuple[float, ...] = (1.0,)  # what each numeric target has been divided by

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.x_train.shape[1:]


@dataclass
class Rows:
    """A user's data as read: not yet split, scaled or encoded."""

    inputs: Any  # an array, or a frame of floats and text with NaN in its gaps
    targets: np.ndarray
    test_rows: int = 0  # the last ones, if the user gave a test set
    cautions: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def check_size(shape: tuple[int, ...], source: object) -> None:
    """Refuse an array that is too large, before any memory is set aside for it."""
    if math.prod(max(size, 1) for size in shape) > MAX_VALUES:
        sizes = " x ".join(f"{size:,}" for size in shape)
        raise DataError(f"{source}: {sizes} values are more than the limit of {MAX_VALUES:,} per array")


@contextmanager
def reading(path: Path, kind: str, max_bytes: float = math.inf) -> Iterator[None]:
    """Turn whatever a damaged or foreign file raises into one line that names it."""
    try:
        if max_bytes < math.inf and (size := path.stat().st_size) > max_bytes:
            raise DataError(f"{path} has {size:,} bytes; the limit for {kind} is {max_bytes:,}")
        yield
    except DataError:
        raise
    except FileNotFoundError:
        raise DataError(f"{path}: no such file") from None
    except struct.error:
        raise DataError(f"{path} is cut short: its {kind} header is incomplete") from None
    except (OSError, EOFError, ValueError, RuntimeError, zlib.error, zipfile.BadZipFile) as error:
        raise DataError(f"{path} cannot be read as {kind}: {' '.join(str(error).split())}") from None


def listed(values: Iterable[str], limit: int = 12) -> str:
    texts = [repr(value[:40]) for value in values]
    return ", ".join(texts[:limit]) + ", ..." * (len(texts) > limit)
