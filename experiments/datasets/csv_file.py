"""A CSV file as a frame of text. What the text means is left to `columns.py`."""

import csv
import io
import re
import unicodedata
import warnings
from collections import Counter
from itertools import islice, product
from pathlib import Path
from typing import TextIO

import pandas as pd

from experiments.datasets.dataset import MAX_CSV_BYTES, DataError, listed, reading
from experiments.datasets.settings import DataSettings

DELIMITERS = ",;\t|"
TOTALS = r"(?i)(totals?|grand total|sum):?"
ALIGNED_NUMBERS = re.compile(r"[\d.] {2,}[-\d]")  # where spaces line up columns, a tab is one more space
MAX_TITLE_ROWS = 50
SPARE_COLUMNS = 4  # read beyond the header's, to see whether a row has too many cells


def name_key(name: str | int) -> str:
    """Column names match whatever their case and spacing."""
    return " ".join(unicodedata.normalize("NFC", str(name)).lstrip("\ufeff").casefold().split())


def read_table(path: Path, settings: DataSettings) -> tuple[pd.DataFrame, str]:
    """The named columns, indexed by line number; and the delimiter."""
    header, encoding = settings.header, settings.encoding
    with reading(path, "CSV", MAX_CSV_BYTES), open(path, encoding=encoding) as file:
        try:
            top = list(islice(file, MAX_TITLE_ROWS + 1))
            if not "".join(top).strip():
                raise DataError(f"{path}: the file is empty")
            above, delimiter, width = (
                _header(top, settings.target[0], path) if header is True else _first_row(top)
            )
            width = len(header) if isinstance(header, list) else width
            cells = _full_rows(_parse(file, above, delimiter, width), width, path)
        except UnicodeError:
            raise DataError(
                f'{path} is not {encoding.removesuffix("-sig")} text: save it as "CSV UTF-8", '
                'or set data.encoding, for example to "cp1252" or "utf-16"'
            ) from None
        except (pd.errors.ParserError, csv.Error) as error:
            file.seek(0)
            row = next((f", row {row}" for row, line in enumerate(file, 1) if line.count('"') % 2), "")
            raise DataError(f"{path}{row}: check its quotation marks ({error})") from None
    if header is True:
        return _named(cells.iloc[0], cells.iloc[1:], path), delimiter
    return _named(pd.Series(header or range(1, width + 1)).astype(str), cells, path), delimiter


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def _filled_cells(line: str, delimiter: str) -> dict[int, str]:
    return {
        position: cell.strip() for position, cell in enumerate(_cells(line, delimiter), 1) if cell.strip()
    }


def _header(lines: list[str], target: str | int, path: Path) -> tuple[int, str, int]:
    """The number of lines above the header, the delimiter that makes `target` a cell of it, and its width."""
    rows = {(above, d): _filled_cells(line, d) for (above, line), d in product(enumerate(lines), DELIMITERS)}
    fullest_first = sorted(rows.items(), key=lambda row: -len(row[1]))  # a title may name the target too
    for place, names in fullest_first:
        if len(names) > 1 and name_key(target) in map(name_key, names.values()):
            return *place, max(names)
    raise DataError(
        f"data.target: {path} has no header with {target!r} and another column; the fullest row at its top "
        f"has {listed(fullest_first[0][1].values())}. For a file without a header, set data.header = false"
    )


def _first_row(lines: list[str]) -> tuple[int, str, int]:
    """As `_header`, for a file without one: the delimiter is that which cuts the most rows alike."""
    if all(ALIGNED_NUMBERS.search(line) for line in lines if line.strip()):
        lines = [line.expandtabs(1) for line in lines]
    # The comma loses a tie, since it may be a decimal mark.
    shapes = Counter((d, len(_cells(line, d))) for d in ";\t|," for line in lines if d in line.strip())
    delimiter, rows = next(((d, n) for (d, width), n in shapes.most_common() if width > 1), (" ", 0))
    delimiter = delimiter if 2 * rows > sum(bool(line.strip()) for line in lines) else " "
    above = next((above for above, line in enumerate(lines) if delimiter in line.strip()), 0)
    return above, delimiter, max(max(_filled_cells(line, delimiter), default=0) for line in lines)


def _parse(file: TextIO, above: int, delimiter: str, width: int) -> pd.DataFrame:
    """Every row that is not blank. A cell that a row lacks is None."""
    file.seek(0)
    list(islice(file, above))
    file = io.StringIO(file.read().expandtabs(1)) if delimiter == " " else file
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
        raise DataError(
            f"{path}, row {line}: {counts[line]} cells, but the table has {width} columns ({found})"
        )
    return cells.iloc[:, :width]


def _named(names: pd.Series, rows: pd.DataFrame, path: Path) -> pd.DataFrame:
    """A column with no name is left out if it is empty, or is the row index that pandas and R write."""
    for name in names[names.map(name_key).duplicated() & (names != "")]:
        raise DataError(f"{path}: two columns are named {name!r}")
    if rows.empty:
        raise DataError(f"{path} has a header but no rows")
    for position, cell in rows.iloc[-1][rows.iloc[-1].str.fullmatch(TOTALS)].items():
        if (rows[position] == cell).sum() == 1:
            raise DataError(f"{path}, row {rows.index[-1]}: {cell!r} marks a row of totals. Remove it")
    for position in names.index[names == ""]:
        if (rows[position] != "").any() and not (position == 0 and rows[0].is_unique):
            raise DataError(f"{path}: column {position + 1} has values but no name in the header")
    return rows.set_axis(list(names), axis=1).loc[:, list(names != "")]
