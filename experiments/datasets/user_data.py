"""A user's own data set, from CSV, NPZ or IDX files: read, split, encoded and scaled."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from experiments.datasets.arrays import read_idx, read_npz
from experiments.datasets.csv_file import name_key
from experiments.datasets.dataset import LARGEST_VALUE, DataError, Dataset, Rows
from experiments.datasets.encoding import encoded
from experiments.datasets.scaling import scaled
from experiments.datasets.settings import DataSettings
from experiments.datasets.tabular import read_csv_rows

LARGE_TARGET = 100


def load_user_data(
    settings: DataSettings, folder: Path, classes: bool, dtype: str = "float32", tokens: Collection[str] = ()
) -> Dataset:
    """Load the data of `settings`, whose paths start at `folder`. The targets are `classes`, or else numbers.

    `tokens` names columns whose categories are to be numbered, for an embedding.
    """
    is_csv, tokens = settings.file_format == "csv", set(map(name_key, tokens))
    rows = read_csv_rows(settings, folder, classes, tokens) if is_csv else _read_arrays(settings, folder)
    y, class_names = _class_numbers(rows.targets) if classes else (rows.targets, ())
    if rows.test_rows:
        train, test = np.split(np.arange(len(y)), [len(y) - rows.test_rows])
    else:
        train, test = _split(y if classes else np.zeros(len(y)), settings.test_fraction, settings.split_seed)
    if classes and (unseen := np.setdiff1d(y[test], y[train])).size:
        raise DataError(f"data.target: the class {class_names[unseen[0]]!r} is only in the test rows")
    if classes and settings.scale_target:
        raise DataError("data.scale_target applies to numbers, not to classes")
    if y.dtype.kind == "U":
        raise DataError("data.target is text, but the loss is for numbers. Use CrossEntropy to classify")

    if is_csv:
        numbered = [name for name in rows.inputs if name_key(name) in tokens]
        x_train, x_test, columns = encoded(rows, train, test, settings.scaling, numbered, dtype)
    else:
        (x_train, x_test), columns = scaled(rows.inputs, train, test, settings.scaling, dtype), []
    y_train, y_test, target_scale = y[train], y[test], [1.0]
    if settings.scale_target:
        target_scale = [deviation or 1.0 for deviation in y_train.std(axis=0, dtype=float).tolist()]
    elif not classes and (largest := np.abs(y_train.astype(float)).max()) > LARGE_TARGET:
        rows.cautions.append(f"The target is unscaled, up to {largest:,.0f}: try data.scale_target = true.")
    if not classes:
        y_train, y_test = scaled(y, train, test, "standard" if settings.scale_target else "raw", dtype)
    return Dataset(
        *(x_train, y_train, x_test, y_test, settings.path.name, class_names, tuple(rows.notes)),
        cautions=tuple(rows.cautions),
        columns=tuple(columns),
        target_scale=tuple(target_scale),
    )


def _read_arrays(settings: DataSettings, folder: Path) -> Rows:
    sources = [(settings.path, settings.inputs, str(settings.target[0]))]
    if settings.test_path or settings.test_target:
        test_names = (settings.test_inputs or settings.inputs, settings.test_target or sources[0][2])
        sources.append((settings.test_path or settings.path, *test_names))
    xs: list[np.ndarray] = []
    ys: list[np.ndarray] = []
    for relative, inputs, target in sources:
        path = folder / relative.expanduser()
        if settings.file_format == "npz":
            x, y = read_npz(path, [inputs, target])
            x_source, y_source = f"{path}, array {inputs!r}", f"{path}, array {target!r}"
        else:
            x_source, y_source = str(path), str(folder / Path(target).expanduser())
            x, y = read_idx(path), read_idx(Path(y_source))
        if x.dtype.kind in "US":
            raise DataError(f"{x_source} holds text; inputs must be numbers")
        xs.append(_checked(x, x_source, xs))
        ys.append(_checked(y, y_source, ys))
        if len(x) != len(y):
            raise DataError(f"{x_source} has {len(x):,} rows, but {y_source} has {len(y):,}")
    y = np.concatenate(ys)
    return Rows(np.concatenate(xs), y.reshape(len(y), -1), len(xs[1]) if len(xs) > 1 else 0)


def _checked(array: np.ndarray, source: str, earlier: list[np.ndarray]) -> np.ndarray:
    """The array with at least two axes, if it is finite and its rows are like those of the `earlier` ones."""
    if not array.ndim or not array.size:
        raise DataError(f"{source} has no rows of values: its shape is {array.shape}")
    array = array[:, None] if array.ndim == 1 else array
    if earlier and array.shape[1:] != earlier[0].shape[1:]:
        raise DataError(
            f"{source} has rows of shape {array.shape[1:]}; training rows are {earlier[0].shape[1:]}"
        )
    if array.dtype.kind == "f" and not (usable := np.abs(array) <= np.float64(LARGEST_VALUE)).all():
        index = tuple(int(i) for i in np.unravel_index(usable.argmin(), array.shape))
        raise DataError(f"{source}: the value at index {list(index)} is {array[index]}, not a finite float32")
    return np.strings.decode(array, "utf-8", "replace") if array.dtype.kind == "S" else array


def _class_numbers(targets: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """Number the labels in sorted order. One-hot rows count as labels."""
    if targets.shape[1] > 1:
        if not (np.isin(targets, (0, 1)).all() and (targets.sum(axis=1) == 1).all()):
            raise DataError(
                f"data.target: expected labels or one-hot rows, found {targets.shape[1]} values a row"
            )
        targets = targets.argmax(axis=1)
    labels, numbers = np.unique(targets.ravel(), return_inverse=True)
    names = tuple(
        str(label).removesuffix(".0") if labels.dtype.kind == "f" else str(label) for label in labels
    )
    if len(names) < 2:
        raise DataError(f"data.target: every row has the class {names[0]!r}; a classifier needs two or more")
    return numbers.astype(np.int32), names


def _split(groups: np.ndarray, test_fraction: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Shuffle the rows, and hold out the same share of every group. Each group keeps a training row."""
    order = np.random.default_rng(seed).permutation(len(groups))
    by_group = order[np.argsort(groups[order], kind="stable")]
    held_out = np.zeros(len(groups), bool)
    for members in np.split(by_group, np.flatnonzero(np.diff(groups[by_group])) + 1):
        held_out[members[: min(round(test_fraction * len(members)), len(members) - 1)]] = True
    if not held_out.any():
        raise DataError(
            f"data.test_fraction: {test_fraction} leaves no test rows; there are {len(groups):,} rows"
            + (f" in {int(groups.max()) + 1:,} classes" if groups.any() else "")
        )
    return order[~held_out[order]], order[held_out[order]]
