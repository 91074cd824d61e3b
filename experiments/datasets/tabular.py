"""The inputs and targets of a user's CSV files."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from experiments.datasets.columns import Column
from experiments.datasets.csv_file import Table, listed, name_key, read_table
from experiments.datasets.dataset import DataError, check_size
from experiments.datasets.number_format import COULD_BE_THOUSANDS, NumberFormat, decimal_mark
from experiments.datasets.settings import DataSettings

MAX_CATEGORIES = 1000
MIN_ROWS_TO_SPOT_NAMES = 20


@dataclass(frozen=True)
class Rows:
    """A user's data as read: not yet split, scaled or encoded."""

    numbers: np.ndarray
    targets: np.ndarray
    test_rows: int = 0  # the last ones, if the user gave a test set
    categories: tuple[np.ndarray, ...] = ()  # one array of text per categorical column
    notes: tuple[str, ...] = ()


def read_csv_rows(settings: DataSettings, folder: Path, classes: bool) -> Rows:
    paths = [folder / path.expanduser() for path in (settings.path, settings.test_path) if path]
    tables = [read_table(path, settings.target[0], settings.encoding) for path in paths]
    targets, declared, ignored = (
        [tables[0].names[tables[0].position(name, f"data.{key}")] for name in getattr(settings, key)]
        for key in ("target", "categorical", "ignore")
    )
    inputs = [name for name in _named_columns(tables[0]) if name not in {*targets, *ignored}]
    if classes and len(targets) > 1:
        raise DataError("data.target: a classifier takes one target column")
    if not inputs:
        raise DataError(f"{paths[0]} has no column left to use as an input")
    formats = [_number_format(table, settings, {*declared, *ignored}) for table in tables]
    drop = settings.missing == "drop"

    values = {}
    for name in (*inputs, *targets):
        parts = [
            Column(t, t.position(name, "data.test_path"), f) for t, f in zip(tables, formats, strict=True)
        ]
        is_text = name in declared or parts[0].is_text()
        if is_text and name in targets and not classes:
            problem = "the target is text, but the loss is for numbers. Use CrossEntropy to classify"
            raise parts[0].error(parts[0].cells[0], problem)
        values[name] = np.concatenate(
            [part.categories(drop, name in declared) if is_text else part.numbers(drop) for part in parts]
        )
        if is_text and name in inputs:
            _check_categories(values[name], f"{paths[0]}, column {name!r}", name in declared)

    complete = np.all([v != "" if v.dtype.kind == "T" else ~np.isnan(v) for v in values.values()], axis=0)
    training_rows = len(tables[0].lines)
    for path, kept in zip(paths, np.split(complete, [training_rows]), strict=False):
        if not kept.any():
            raise DataError(f"{path}: every row has a missing value; list the empty columns in data.ignore")
    categorical = [name for name in inputs if values[name].dtype.kind == "T"]
    numeric = [name for name in inputs if name not in categorical]
    notes = [f"numeric inputs: {listed(numeric)}"] if numeric else []
    for name in categorical:
        notes.append(f"categories of {name!r}: {listed(np.unique(values[name][complete]).tolist())}")
    if not complete.all():
        notes.append(f"rows dropped for a missing value: {np.sum(~complete):,}")
    return Rows(
        np.column_stack([np.empty((complete.sum(), 0)), *(values[name][complete] for name in numeric)]),
        np.column_stack([values[name][complete] for name in targets]),
        int(complete[training_rows:].sum()),
        tuple(values[name][complete] for name in categorical),
        tuple(notes),
    )


def _named_columns(table: Table) -> Iterator[str]:
    """A column with no name is left out if it is empty, or is the row index that pandas and R write."""
    for position, name in enumerate(table.names):
        cells = table.cells[:, position]
        if name:
            yield name
        elif (cells != "").any() and not (position == 0 and len(set(cells.tolist())) == len(cells)):
            raise DataError(f"{table.path}: column {position + 1} has values but no name in the header")


def _number_format(table: Table, settings: DataSettings, not_numeric: set[str]) -> NumberFormat:
    if settings.decimal or settings.thousands in (".", ","):
        return NumberFormat(
            settings.decimal or ("," if settings.thousands == "." else "."), settings.thousands
        )
    skipped = {name_key(name) for name in not_numeric}
    columns = [
        Column(table, i, NumberFormat())
        for i, name in enumerate(table.names)
        if name_key(name) not in skipped
    ]
    if mark := decimal_mark((cell for column in columns for cell in set(column.cells)), table.delimiter):
        return NumberFormat(mark, settings.thousands)
    column, cell = next((c, cell) for c in columns for cell in c.cells if COULD_BE_THOUSANDS.fullmatch(cell))
    raise column.error(cell, f"{cell!r} could be a fraction or thousands. Set data.decimal or data.thousands")


def _check_categories(values: np.ndarray, source: str, declared: bool) -> None:
    distinct = list(dict.fromkeys(values.tolist()))
    names_rows = len(values) >= MIN_ROWS_TO_SPOT_NAMES and 2 * len(distinct) > len(values)
    if not declared and (names_rows or len(distinct) > MAX_CATEGORIES):
        raise DataError(
            f"{source}: {len(distinct):,} different values ({listed(distinct, 3)}) look like names. "
            "List the column in data.ignore, or in data.categorical"
        )
    check_size((len(values), len(distinct)), source)
