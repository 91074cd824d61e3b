"""Read a CSV file into named columns of text. What the text means is left to `columns.py`."""

import csv
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from experiments.datasets.arrays import reading
from experiments.datasets.dataset import DataError

DELIMITERS = ",;\t|"
TOTALS = ("total", "totals", "grand total", "sum")
MAX_BYTES = 2**28
MAX_TITLE_ROWS = 50
CHUNK_CELLS = 2**16
TEXT = np.dtypes.StringDType()  # a quarter of the memory of Python's strings

Row = tuple[int, list[str]]  # the line's number in the file, and its cells


@dataclass(frozen=True)
class Table:
    path: Path
    delimiter: str
    lines: np.ndarray  # each row's line number in the file
    names: list[str]
    cells: np.ndarray  # (rows, columns)

    def position(self, name: str, key: str) -> int:
        """The index of the column that the setting `key` names."""
        keys = [name_key(own) for own in self.names]
        if name_key(name) not in keys:
            raise DataError(f"{key}: {self.path} has no column {name!r}; it has {listed(self.names)}")
        return keys.index(name_key(name))


def name_key(name: str) -> str:
    """Column names match whatever their case and spacing."""
    return " ".join(unicodedata.normalize("NFC", name).lstrip("\ufeff").casefold().split())


def listed(values: Sequence[str], limit: int = 12) -> str:
    return ", ".join(repr(value[:40]) for value in values[:limit]) + (", ..." if len(values) > limit else "")


def read_table(path: Path, target: str, encoding: str = "utf-8-sig") -> Table:
    """Read the rows below the header, which is the first row that names `target`. Blank rows are skipped."""
    with reading(path, "CSV"):
        _check_file_size(path)
        try:
            with open(path, encoding=encoding, newline="") as file:
                top = list(islice(file, MAX_TITLE_ROWS + 1))
                skipped, delimiter = _find_header(top, target, path)
                file.seek(0)
                return _table(_rows(islice(file, skipped, None), delimiter, skipped, path), delimiter, path)
        except UnicodeError:
            raise DataError(
                f'{path} is not {encoding.removesuffix("-sig")} text: save it as "CSV UTF-8", '
                'or set data.encoding, for example to "cp1252" or "utf-16"'
            ) from None


def read_byte_table(path: Path) -> np.ndarray:
    """Read a CSV file of integers from 0 to 255, with or without a header, at one byte per cell."""
    with reading(path, "a CSV file of integers from 0 to 255"), open(path, encoding="utf-8-sig") as file:
        _check_file_size(path)
        has_header = not file.readline().lstrip('"')[:1].isdigit()
        file.seek(0)
        with warnings.catch_warnings(action="ignore"):  # a file with no rows is the caller's to report
            return np.loadtxt(file, np.uint8, delimiter=",", quotechar='"', skiprows=int(has_header), ndmin=2)


def _check_file_size(path: Path) -> None:
    if (size := path.stat().st_size) > MAX_BYTES:
        raise DataError(f"{path} has {size:,} bytes; the limit for CSV is {MAX_BYTES:,}. Save it as NPZ")


def _find_header(lines: list[str], target: str, path: Path) -> tuple[int, str]:
    """Return the number of lines above the header, and the delimiter that makes `target` a cell of it."""
    fullest: list[str] = []
    found = []
    for index, line in enumerate(lines):
        for delimiter in DELIMITERS:
            try:
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            except csv.Error as error:
                raise DataError(f"{path}, row {index + 1}: {error}") from None
            names = [cell.strip() for cell in cells if cell.strip()]
            fullest = max(fullest, names, key=len)
            if len(names) > 1 and name_key(target) in map(name_key, names):
                found.append((-len(names), index, delimiter))
    if not found:
        seen = f"the fullest row at its top has {listed(fullest)}" if fullest else "the file is empty"
        raise DataError(f"data.target: {path} has no header with {target!r} and another column; {seen}")
    return min(found)[1:]  # a title may name the target too, but has fewer cells


def _rows(lines: Iterable[str], delimiter: str, skipped: int, path: Path) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield line, cells
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise DataError(f"{path}, row {line}: check its quotation marks ({error})") from None


def _table(rows: Iterator[Row], delimiter: str, path: Path) -> Table:
    header_line, names = next(rows)
    while not names[-1]:
        names.pop()
    seen = set()
    for name in filter(None, names):
        if name_key(name) in seen:
            raise DataError(f"{path}, row {header_line}: two columns are named {name!r}")
        seen.add(name_key(name))
    width = len(names)
    lines, chunks = [], []
    while chunk := list(islice(rows, CHUNK_CELLS // width + 1)):
        for line, cells in chunk:
            if len(cells) < width or any(cells[width:]):
                raise DataError(
                    f"{path}, row {line}: {len(cells)} cells, but the header has {width} ({listed(cells)})"
                )
            lines.append(line)
        chunks.append(np.array([cells[:width] for _, cells in chunk], TEXT))
    if not lines:
        raise DataError(f"{path} has a header but no rows")
    table = Table(path, delimiter, np.array(lines), names, np.concatenate(chunks))
    for position, cell in enumerate(table.cells[-1]):
        if cell.casefold().rstrip(":") in TOTALS and (table.cells[:, position] == cell).sum() == 1:
            raise DataError(
                f"{path}, row {lines[-1]}: {cell!r} marks a row of totals, not of data. Remove it"
            )
    return table
