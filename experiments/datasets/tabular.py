"""The inputs and targets of a user's CSV files."""

from collections.abc import Collection, Iterable
from pathlib import Path

import pandas as pd

from experiments.datasets.cells import COULD_BE_THOUSANDS, NumberFormat, decimal_mark
from experiments.datasets.columns import Column
from experiments.datasets.csv_file import name_key, read_table
from experiments.datasets.dataset import DataError, Rows, listed
from experiments.datasets.problems import Problems
from experiments.datasets.settings import DataSettings


def read_csv_rows(settings: DataSettings, folder: Path, classes: bool, tokens: Collection[str]) -> Rows:
    """Columns whose `name_key` is among `tokens` count as listed in `settings.categorical`."""
    problems = Problems(settings)
    paths = [folder / path.expanduser() for path in (settings.path, settings.test_path) if path]
    tables, delimiters = zip(*(read_table(path, settings) for path in paths), strict=True)

    def find(names: Iterable[str | int], key: str, file: int = 0) -> list[str]:
        own = {name_key(name): name for name in tables[file]}
        if unknown := [str(name) for name in names if name_key(name) not in own]:
            problems.add(
                f"data.{key}: {paths[file]} has no column {listed(unknown)}; it has {listed(own.values())}"
            )
        return [own[wanted] for wanted in dict.fromkeys(map(name_key, names)) if wanted in own]

    targets, declared, ignored = (
        find(getattr(settings, key), key) for key in ("target", "categorical", "ignore")
    )
    inputs = [name for name in tables[0] if name not in {*targets, *ignored}]
    declared += [name for name in inputs if name_key(name) in tokens]
    if classes and len(targets) > 1:
        problems.add("data.target: a classifier takes one target column")
    if not inputs:
        problems.add(f"{paths[0]} has no column left to use as an input")
    used = [*inputs, *targets]
    parts = [table[find(used, "test_path", file)] for file, table in enumerate(tables)]
    if parts[-1].shape[1] < len(used):
        problems.raise_any()
    text = pd.concat([part.set_axis(used, axis=1) for part in parts], keys=list(map(str, paths)))
    number_format = _number_format(text.drop(columns=declared, errors="ignore"), delimiters[0], problems)

    values, ids = {}, []
    for name in used:
        column = Column(text[name], number_format, problems, name in declared, name in inputs)
        values[name] = column.values()
        if name in targets and column.is_text and not classes:
            problem = "the target is text, but the loss is for numbers. Use CrossEntropy to classify"
            column.complain(column.words or column.counts, problem)
        elif name in inputs and column.looks_like_an_id():
            ids.append(name)
    cautions = [f"Columns that look like IDs are inputs: {listed(ids)}. List IDs in data.ignore."] * bool(ids)
    problems.raise_any()
    return _complete_rows(pd.DataFrame(values), targets, len(tables[0]), settings, cautions)


def _complete_rows(
    values: pd.DataFrame, targets: list[str], training_rows: int, settings: DataSettings, cautions: list[str]
) -> Rows:
    """A target cannot be filled in, so a row without one is dropped in any case."""
    gaps = values[targets if settings.missing == "fill" else list(values)].isna()
    kept, counts = values[~gaps.any(axis=1)], gaps.sum().sort_values(ascending=False, kind="stable")
    test_rows = int((kept.index >= training_rows).sum())
    if len(kept) < len(values):
        worst = ", ".join(f"{name!r} ({count:,})" for name, count in counts[counts > 0].head(12).items())
        dropped = f"{len(values) - len(kept):,} of {len(values):,} rows are dropped for gaps in {worst}."
        dropped += ' data.missing = "fill" keeps them.' * bool(counts.drop(targets).any())
        if len(kept) == test_rows or (settings.test_path and not test_rows):
            raise DataError(f"no {'test' if len(kept) > test_rows else 'training'} row is left: {dropped}")
        cautions = [*cautions, dropped]
    return Rows(kept.drop(columns=targets), kept[targets].to_numpy(), test_rows, cautions)


def _number_format(text: pd.DataFrame, delimiter: str, problems: Problems) -> NumberFormat:
    """The decimal mark is never guessed between two readings."""
    settings = problems.settings
    cells = (cell for name in text for cell in set(text[name].tolist()))
    given = settings.decimal or {".": ",", ",": "."}.get(settings.thousands)
    if mark := given or decimal_mark(cells, delimiter):
        return NumberFormat(mark, settings.thousands)
    for name in text:
        if doubtful := set(filter(COULD_BE_THOUSANDS.fullmatch, text[name].tolist())):
            mark = "," if "," in min(doubtful) else "."
            problem = f'{{}} could be a fraction or thousands. Set data.decimal or data.thousands to "{mark}"'
            Column(text[name], NumberFormat(), problems).complain(doubtful, problem)
    return NumberFormat(mark or ".")  # for the search for other problems
