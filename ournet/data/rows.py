"""Rows of numbers, from whatever holds them. The caller's data is never changed."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from typing import Any, NoReturn

import numpy as np

from ournet.data.frames import are_numbers, is_series, names_of
from ournet.model.tokens import Vocabulary
from ournet.support.arrays import Array, Shape

CONVERT_AT_ONCE_BYTES = 2**28  # larger data, and any memory map, is converted as it is used
SCAN_VALUES = 2**18
TEXT = "text: number its classes from 0"
# From this width, and up to this density, SciPy's own products beat making the rows dense.
SPARSE_WIDTH, SPARSE_DENSITY = 2048, 0.01


class Rows:
    """Rows of `shape`, read from an array, a memory map or a SciPy sparse matrix, given out in `dtype`."""

    def __init__(
        self,
        name: str,
        values: Any,
        shape: Shape,
        dtype: np.dtype[Any],
        may_stay_sparse: bool = False,
        vocabulary: Vocabulary | None = None,
    ) -> None:
        self.name, self.shape, self.dtype, self.columns = name, shape, dtype, names_of(values)
        self.source = as_numbers(name, values)
        given = self.source.shape[1:]
        # (n,) is one column, and grey images may lack their channel axis.
        if given != shape and (*given, 1) != shape:
            wanted = (len(self), *shape)
            one_row = f"[{name}]" if is_series(values) else f"{name}[None]"
            hint = f"; if it is one row, pass {one_row}" if self.source.shape == shape else ""
            raise ValueError(f"{name} has shape {self.source.shape}, but the network needs {wanted}{hint}")
        if vocabulary is not None:
            self._require_tokens(vocabulary)
        width = math.prod(shape)
        small = len(self) * width * dtype.itemsize <= CONVERT_AT_ONCE_BYTES
        self.stays_sparse = (
            may_stay_sparse
            and not isinstance(self.source, np.ndarray)
            and width >= SPARSE_WIDTH
            and self.source.nnz <= SPARSE_DENSITY * len(self) * width
        )
        if self.stays_sparse:
            if self.source.dtype != dtype:
                with np.errstate(over="ignore"):  # `astype` alone would sort the caller's indices
                    self.source = self.source.copy().astype(dtype)
        elif self.is_ready or (small and not isinstance(values, np.memmap)):
            self.source = self[:]
            self.source.flags.writeable = False  # of our view only, against a layer that works in place

    @property
    def is_ready(self) -> bool:
        """Whether the source can be used where it lies."""
        source = self.source
        return (
            isinstance(source, np.ndarray)
            and source.dtype == self.dtype
            and source.flags.c_contiguous
            and source.flags.aligned
        )

    def __len__(self) -> int:
        return self.source.shape[0]

    def __getitem__(self, rows: slice | Array) -> Array:
        part = self.source[rows]
        if not isinstance(part, np.ndarray):
            part = part.toarray()
        if part.dtype != self.dtype or not (part.flags.c_contiguous and part.flags.aligned):
            with np.errstate(over="ignore"):  # `require_finite` reports it
                part = np.array(part, self.dtype, order="C")
        return part.reshape(-1, *self.shape)

    def for_numpy(self, rows: slice | Array) -> Array:
        """The rows as the NumPy engine takes them: sparse, if that is faster."""
        return self.source[rows] if self.stays_sparse else self[rows]

    def part(self, rows: slice | Array) -> Rows:
        """Some of the rows, ready for use."""
        part = copy(self)
        part.source = self.for_numpy(rows)
        return part

    def scan(self, converted: bool = True) -> Iterator[tuple[int, Array]]:
        """Flat rows in parts of bounded size, each with the number of its first row."""
        size = max(SCAN_VALUES // math.prod(self.shape), 1)
        for start in range(0, len(self), size):
            part = (self if converted else self.source)[start : start + size]
            part = part if isinstance(part, np.ndarray) else part.toarray()
            yield start, part.reshape(len(part), -1)

    def require(self, test: Any, rule: str) -> None:
        """Name the first value that fails `test`."""
        for start, part in self.scan():
            passed = test(part)
            if not passed.all():
                row, column = np.argwhere(~passed)[0]
                found = part[row].reshape(passed.shape[1], -1)[column].squeeze()
                self._refuse(found, start + row, column if passed.shape[1] > 1 else None, rule)

    def _require_tokens(self, vocabulary: Vocabulary) -> None:
        """On the user's own values, since converting them could round a wrong one to a token."""
        for start, part in self.scan(converted=False):
            passed = vocabulary.accepts(part)
            if not passed.all():
                row, token = np.argwhere(~passed)[0]
                column = np.arange(part.shape[1])[vocabulary.columns][token]
                rule = (
                    f"a token is a whole number from 0 to {vocabulary.sizes[token] - 1}, for this Embedding"
                )
                self._refuse(part[row, column], start + row, column, rule)

    def _refuse(self, found: Any, row: int, column: int | None, rule: str) -> NoReturn:
        named = self.columns is not None and not are_numbers(self.columns)
        where = "" if column is None else f", column {repr(self.columns[column]) if named else column}"  # type: ignore[index]
        raise ValueError(f"{self.name} has {found} at row {row}{where}: {rule}")

    def require_finite(self) -> Rows:
        is_sparse = not isinstance(self.source, np.ndarray)
        if is_sparse and float(np.abs(self.source.data).max(initial=0)) <= float(np.finfo(self.dtype).max):
            return self
        self.require(np.isfinite, f"NaN, infinity and values too large for {self.dtype} cannot be used")
        return self


def as_numbers(name: str, values: Any) -> Any:
    """An array or a sparse matrix of reals, in the dtype that it came with."""
    try:
        array = values.tocsr() if hasattr(values, "tocsr") else _as_array(values)
    except (TypeError, ValueError) as error:
        _name_the_column(name, values)
        if "convert string" in str(error):
            raise ValueError(f"{name} must hold real numbers, not {TEXT}") from None
        hint = ". Sequences of unequal length need ournet.pad_sequences" * ("sequence" in str(error))
        hint += f". For named values, pass pandas.DataFrame({name})" * ("'dict'" in str(error))
        raise ValueError(f"{name} must be rows of numbers, all of one length: {error}{hint}") from None
    if array.dtype.kind not in "biuf":
        _name_the_column(name, values)
        kind = TEXT if array.dtype.kind in "SU" else f"values of type {array.dtype}"
        raise ValueError(f"{name} must hold real numbers, not {kind}")
    if array.ndim == 0 or array.shape[0] == 0:
        raise ValueError(f"{name} has no rows")
    return array


def _as_array(values: Any) -> Array:
    if type(values) is np.ndarray and values.dtype != object:
        return values
    array = np.asarray(
        np.ma.filled(values.astype(float), np.nan) if hasattr(values, "recordmask") else values
    )
    if array.dtype != object:
        return array
    missing = values.isna() if hasattr(values, "isna") else False  # pandas's NA is no number
    return np.where(missing, np.nan, array).astype(float)


def _name_the_column(name: str, values: Any) -> None:
    for label in values.columns if hasattr(values, "columns") else ():
        with suppress(TypeError, ValueError):
            if _as_array(values[label]).dtype.kind in "biuf":
                continue
        raise ValueError(
            f"{name}'s column {label!r} does not hold numbers: drop it, or encode it, as categories are "
            "with pandas.get_dummies, or as whole numbers for an Embedding"
        ) from None
