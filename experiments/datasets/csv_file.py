"""A CSV file as a frame of text. What the text means is left to `columns.py`."""

import csv
import unicodedata
import warnings
from collections.abc import Iterable
from itertools import islice, product
from pathlib import Path
from typing import TextIO

import pandas as pd

from experiments.datasets.dataset import MAX_CSV_BYTES, DataError, listed, reading

DELIMITERS = ",;\t|"
TOTALS = r"(?i)(totals?|grand total|sum):?"
MAX_TITLE_ROWS = 50
SPARE_COLUMNS = 4  # read beyond the header's, to see whether a row has too many cells


def name_key(name: str) -> str:
    """Column names match whatever their case and spacing."""
    return " ".join(unicodedata.normalize("NFC", name).lstrip("\ufeff").casefold().split())


def read_table(path: Path, target: str, encoding: str = "utf-8-sig") -> tuple[pd.DataFrame, str]:
    """The rows below the header that names `target`, indexed by line number; and the delimiter."""
    with reading(path, "CSV", MAX_CSV_BYTES), open(path, encoding=encoding) as file:
        try:
            above, delimiter, width = _find_header(list(islice(file, MAX_TITLE_ROWS + 1)), target, path)
            cells = _parse(file, above, delimiter, width)
        except UnicodeError:
            raise DataError(
                f'{path} is not {encoding.removesuffix("-sig")} text: save it as "CSV UTF-8", '
                'or set data.encoding, for example to "cp1252" or "utf-16"'
            ) from None
        except (pd.errors.ParserError, csv.Error) as error:
            file.seek(0)
            row = next((f", row {row}" for row, line in enumerate(file, 1) if line.count('"') % 2), "")
            raise DataError(f"{path}{row}: check its quotation marks ({error})") from None
    return _named(_full_rows(cells, width, path), path), delimiter


def _find_header(lines: list[str], target: str, path: Path) -> tuple[int, str, int]:
    """The number of lines above the header, the delimiter that makes `target` a cell of it, and its width."""
    fullest: list[str] = []
    found = []
    for (above, line), delimiter in product(enumerate(lines), DELIMITERS):
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        names = {position: cell.strip() for position, cell in enumerate(cells, 1) if cell.strip()}
        fullest = max(fullest, list(names.values()), key=len)
        if len(names) > 1 and name_key(target) in map(name_key, names.values()):
            found.append((-len(names), above, delimiter, max(names)))
    if not found:
        seen = f"the fullest row at its top has {listed(fullest)}" if fullest else "the file is empty"
        raise DataError(f"data.target: {path} has no header with {target!r} and another column; {seen}")
    return min(found)[1:]  # a title may name the target too, but has fewer cells


def _parse(file: TextIO, above: int, delimiter: str, width: int) -> pd.DataFrame:
    """Every row that is not blank. A cell that a row lacks is None."""
    file.seek(0)
    list(islice(file, above))
    # Only the Python engine refuses stray quotation marks, and tells a short row from empty cells.
    with warnings.catch_warnings(action="ignore", category=pd.errors.ParserWarning):
        layout = {"sep": delimiter, "names": range(width + SPARE_COLUMNS), "index_col": False}
        verbatim = {"dtype": object, "na_filter": False, "skip_blank_lines": False}
        cells = pd.read_csv(file, engine="python", skipinitialspace=True, **layout, **verbatim)
    texts = pd.Series(["".join(filter(None, row)) for row in cells.to_numpy()], dtype=object)
    cells.index = above + 1 + (texts.str.count("\n") + 1).cumsum().shift(fill_value=0)
    return cells[(texts.str.strip() != "").to_numpy()]


def _full_rows(cells: pd.DataFrame, width: int, path: Path) -> pd.DataFrame:
    counts, cells = cells.count(axis=1), cells.fillna("").map(str.strip)
    for line in cells.index[(counts < width) | (cells.iloc[:, width:] != "").any(axis=1)]:
        found = listed(cells.loc[line][: counts[line]])
        raise DataError(f"{path}, row {line}: {counts[line]} cells, but the header has {width} ({found})")
    return cells.iloc[:, :width]


def _named(cells: pd.DataFrame, path: Path) -> pd.DataFrame:
    """A column with no name is left out if it is empty, or is the row index that pandas and R write."""
    names, rows = cells.iloc[0], cells.iloc[1:]
    for name in names[names.map(name_key).duplicated() & (names != "")]:
        raise DataError(f"{path}, row {cells.index[0]}: two columns are named {name!r}")
    if rows.empty:
        raise DataError(f"{path} has a header but no rows")
    for position, cell in rows.iloc[-1][rows.iloc[-1].str.fullmatch(TOTALS)].items():
        if (rows[position] == cell).sum() == 1:
            raise DataError(f"{path}, row {rows.index[-1]}: {cell!r} marks a row of totals. Remove it")
    for position in names.index[names == ""]:
        if (rows[position] != "").any() and not (position == 0 and rows[0].is_unique):
            raise DataError(f"{path}: column {position + 1} has values but no name in the header")
    return rows.set_axis(list(names), axis=1).loc[:, list(names != "")]


def find_columns(table: pd.DataFrame, names: Iterable[str], key: str, path: Path) -> list[str]:
    """The table's own spelling of the `names` that the setting `key` gives."""
    own = {name_key(name): name for name in table}
    if unknown := [name for name in names if name_key(name) not in own]:
        raise DataError(f"data.{key}: {path} has no column {listed(unknown)}; it has {listed(table)}")
    return [own[name_key(name)] for name in names]
