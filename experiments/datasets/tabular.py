"""The inputs and targets of a user's CSV files."""

from pathlib import Path

import pandas as pd

from experiments.datasets.cells import COULD_BE_THOUSANDS, NumberFormat, decimal_mark
from experiments.datasets.columns import Column
from experiments.datasets.csv_file import find_columns, read_table
from experiments.datasets.dataset import DataError, Rows, listed
from experiments.datasets.settings import DataSettings


def read_csv_rows(settings: DataSettings, folder: Path, classes: bool) -> Rows:
    paths = [folder / path.expanduser() for path in (settings.path, settings.test_path) if path]
    tables, delimiters = zip(
        *(read_table(p, settings.target[0], settings.encoding) for p in paths), strict=True
    )
    targets, declared, ignored = (
        find_columns(tables[0], getattr(settings, key), key, paths[0])
        for key in ("target", "categorical", "ignore")
    )
    inputs = [name for name in tables[0] if name not in {*targets, *ignored}]
    if classes and len(targets) > 1:
        raise DataError("data.target: a classifier takes one target column")
    if not inputs:
        raise DataError(f"{paths[0]} has no column left to use as an input")
    used = [*inputs, *targets]
    parts = [
        table[find_columns(table, used, "test_path", path)].set_axis(used, axis=1)
        for table, path in zip(tables, paths, strict=True)
    ]
    text = pd.concat(parts, keys=list(map(str, paths)))
    number_format = _number_format(text.drop(columns=declared, errors="ignore"), delimiters[0], settings)

    columns = {}
    for name in used:
        column = Column(text[name], number_format, name in declared)
        if name in inputs:
            column.check_not_names()
        elif column.is_text and not classes:
            problem = "the target is text, but the loss is for numbers. Use CrossEntropy to classify"
            column.complain(list(column.counts), problem)
        columns[name] = column.values(settings.missing == "drop").to_numpy()

    values = pd.DataFrame(columns).dropna()
    is_test = values.index >= len(tables[0])
    for path, kept in zip(paths, (~is_test, is_test), strict=False):
        if not kept.any():
            raise DataError(f"{path}: every row has a missing value; list the empty columns in data.ignore")
    numbers, categories = values[inputs].select_dtypes(float), values[inputs].select_dtypes(exclude=float)
    notes = [f"numeric inputs: {listed(numbers)}"] * (not numbers.empty)
    notes += [f"categories of {name!r}: {listed(sorted(set(values[name])))}" for name in categories]
    notes += [f"rows dropped for a missing value: {len(text) - len(values):,}"] * (len(values) < len(text))
    by_column = {name: categories[name].to_numpy() for name in categories}
    return Rows(numbers.to_numpy(), values[targets].to_numpy(), is_test.sum(), by_column, tuple(notes))


def _number_format(text: pd.DataFrame, delimiter: str, settings: DataSettings) -> NumberFormat:
    """The decimal mark is never guessed between two readings."""
    given = settings.decimal or {".": ",", ",": "."}.get(settings.thousands)
    if mark := given or decimal_mark((cell for name in text for cell in set(text[name].tolist())), delimiter):
        return NumberFormat(mark, settings.thousands)
    for name in text:
        doubtful = list(filter(COULD_BE_THOUSANDS.fullmatch, text[name]))
        problem = "{} could be a fraction or thousands. Set data.decimal or data.thousands"
        Column(text[name], NumberFormat(), True).complain(doubtful, problem)
    return NumberFormat()
