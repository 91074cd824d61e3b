"""From what users pass as data to arrays that training can trust. The caller's data is never changed."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ournet.checks.settings import number
from ournet.layers import Dense
from ournet.losses import BinaryCrossEntropy, CrossEntropy
from ournet.model.architecture import Model
from ournet.scoring import Batch
from ournet.support.arrays import Array, Shape

CONVERT_AT_ONCE_BYTES = 2**28  # larger data, and any memory map, is converted as it is used
SCAN_VALUES = 2**18
# From this width, and up to this density, SciPy's own products beat making the rows dense.
SPARSE_WIDTH, SPARSE_DENSITY = 2048, 0.01


class Rows:
    """Rows of `shape`, read from an array, a memory map or a SciPy sparse matrix, given out in `dtype`."""

    def __init__(
        self, name: str, values: Any, shape: Shape, dtype: np.dtype[Any], may_stay_sparse: bool = False
    ) -> None:
        self.name, self.shape, self.dtype = name, shape, dtype
        self.source = as_numbers(name, values)
        given = self.source.shape[1:]
        # (n,) is one column, and grey images may lack their channel axis.
        if given != shape and (*given, 1) != shape:
            wanted = (len(self), *shape)
            hint = f"; if it is one row, pass {name}[None]" if self.source.shape == shape else ""
            raise ValueError(f"{name} has shape {self.source.shape}, but the network needs {wanted}{hint}")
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

    def scan(self) -> Iterator[tuple[int, Array]]:
        """Flat rows in parts of bounded size, each with the number of its first row."""
        size = max(SCAN_VALUES // math.prod(self.shape), 1)
        for start in range(0, len(self), size):
            part = self[start : start + size]
            yield start, part.reshape(len(part), -1)

    def require(self, test: Any, rule: str) -> None:
        """Name the first value that fails `test`."""
        for start, part in self.scan():
            passed = test(part)
            if not passed.all():
                row, column = np.argwhere(~passed)[0]
                where = f"row {start + row}" + (f", column {column}" if passed.shape[1] > 1 else "")
                found = part[row, column] if passed.shape == part.shape else part[row]
                raise ValueError(f"{self.name} has {found} at {where}: {rule}")

    def require_finite(self) -> Rows:
        is_sparse = not isinstance(self.source, np.ndarray)
        if is_sparse and float(np.abs(self.source.data).max(initial=0)) <= float(np.finfo(self.dtype).max):
            return self
        self.require(np.isfinite, f"NaN, infinity and values too large for {self.dtype} cannot be used")
        return self


def as_numbers(name: str, values: Any) -> Any:
    if hasattr(values, "tocsr"):
        array = values.tocsr()
    else:
        try:
            array = np.ma.filled(values.astype(float), np.nan) if hasattr(values, "recordmask") else values
            array = np.asarray(array)
            if array.dtype == object:
                missing = values.isna() if hasattr(values, "isna") else False  # pandas's NA is no number
                array = np.where(missing, np.nan, array).astype(float)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must be rows of numbers, all of one length: {error}") from None
    if array.dtype.kind not in "biuf":
        kind = (
            "text: number its classes from 0" if array.dtype.kind in "SU" else f"values of type {array.dtype}"
        )
        raise ValueError(f"{name} must hold real numbers, not {kind}")
    if array.ndim == 0 or array.shape[0] == 0:
        raise ValueError(f"{name} has no rows")
    return array


class Data(NamedTuple):
    """Checked inputs, targets and weights. With `subset`, only those rows count."""

    x: Rows
    y: Rows
    weights: Rows | None = None
    subset: Array | None = None

    @property
    def size(self) -> int:
        return len(self.x if self.subset is None else self.subset)

    def batch(self, rows: slice | Array) -> Batch:
        weights = None if self.weights is None else self.weights[rows]
        return Batch(self.x.for_numpy(rows), self.y[rows], weights)


def read_inputs(model: Model, x: Any) -> Rows:
    # All that Dense does with its input is to multiply it, which a sparse matrix can do.
    return Rows("x", x, model.shapes[0], model.dtype, may_stay_sparse=type(model.layers[0]) is Dense)


def read_data(
    model: Model, x: Any, y: Any, sample_weight: Any = None, class_weight: Mapping[int, float] | None = None
) -> Data:
    inputs = read_inputs(model, x)
    targets = read_targets(model, y)
    weights = None if sample_weight is None else Rows("sample_weight", sample_weight, (1,), model.dtype)
    for other in (targets, weights):
        if other is not None and len(other) != len(inputs):
            raise ValueError(f"x has {len(inputs):,} rows, but {other.name} has {len(other):,}")
    if weights is not None:
        weights.require_finite().require(lambda part: part >= 0, "a weight cannot be negative")
    if class_weight is not None:
        by_class = weigh_classes(model, targets, class_weight)
        weights = Rows("weights", by_class if weights is None else by_class * weights[:], (1,), model.dtype)
    return Data(inputs.require_finite(), targets, weights)


def read_targets(model: Model, y: Any) -> Rows:
    (*steps, outputs), given = model.shapes[-1], as_numbers("y", y)
    categorical = isinstance(model.loss, CrossEntropy)
    if categorical and outputs == 1:
        raise ValueError("CrossEntropy needs an output for each class; with one, use BinaryCrossEntropy")
    numbered = categorical and given.shape[1:] in (tuple(steps), (*steps, 1))
    source = y if isinstance(y, np.memmap) else given
    targets = Rows("y", source, (*steps, 1 if numbered else outputs), model.dtype).require_finite()
    if numbered:
        ignored = getattr(model.loss, "ignore_class", None)
        targets.require(
            lambda part: (part >= 0) & (part < outputs) & (part == np.floor(part)) | (part == ignored),
            f"with {outputs} outputs, a label is a whole number from 0 to {outputs - 1}",
        )
    elif categorical or isinstance(model.loss, BinaryCrossEntropy):
        targets.require(lambda part: (part >= 0) & (part <= 1), "a target probability lies between 0 and 1")
        if categorical:
            targets.require(
                lambda part: np.abs(part.sum(axis=1, keepdims=True) - 1) < 1e-3, "a row of targets sums to 1"
            )
    return targets


def class_numbers(model: Model, targets: Rows) -> Array | None:
    """Each row's class, if rows have just one."""
    binary = isinstance(model.loss, BinaryCrossEntropy) and targets.shape == (1,)
    if not binary and not isinstance(model.loss, CrossEntropy):
        return None
    parts = [part.argmax(axis=1) if part.shape[1] > 1 else np.rint(part[:, 0]) for _, part in targets.scan()]
    return np.concatenate(parts).astype(np.intp)


def weigh_classes(model: Model, targets: Rows, class_weight: Mapping[int, float]) -> Array:
    """A column of weights. As in Keras, a class that is not named weighs 1."""
    classes = class_numbers(model, targets)
    if classes is None:
        raise ValueError("class_weight needs one class for each row; use sample_weight")
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be a dictionary such as {{0: 1, 1: 5}}, not {class_weight!r}")
    weights = np.ones(max(model.shapes[-1][0], 2))
    for label, weight in class_weight.items():
        if label not in range(len(weights)):
            raise ValueError(
                f"class_weight names class {label!r}, but classes run from 0 to {len(weights) - 1}"
            )
        weights[int(label)] = number(f"the weight of class {label}", weight)
    return weights[classes, None]


def split(model: Model, data: Data, fraction: float, seed: int) -> tuple[Data, Data]:
    """Training and validation rows. The latter are drawn at random, from each class in proportion."""
    order = np.random.default_rng([seed, 2]).permutation(data.size)
    classes = class_numbers(model, data.y)
    if classes is not None:
        order = order[np.argsort(classes[order], kind="stable")]
    count = round(data.size * fraction)
    if not 0 < count < data.size:
        raise ValueError(f"validation_split={fraction} of {data.size} rows leaves one side with none")
    held_out = np.zeros(data.size, bool)
    held_out[order[((np.arange(count) + 0.5) * (data.size / count)).astype(np.intp)]] = True
    return data._replace(subset=np.flatnonzero(~held_out)), data._replace(subset=np.flatnonzero(held_out))
