"""Turn a table's columns of text into numbers or categories, naming the row and column of any mistake."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass

import numpy as np

from experiments.datasets.csv_file import TEXT, Table
from experiments.datasets.dataset import LARGEST_VALUE, DataError
from experiments.datasets.number_format import NUMBER_LIKE, NumberFormat

INVISIBLE = re.compile("[\\x00-\\x1f\\u200b\\ufeff]")  # would make two categories that look alike
MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-"])


@dataclass(frozen=True)
class Column:
    table: Table
    position: int
    number_format: NumberFormat

    @property
    def cells(self) -> list[str]:
        return self.table.cells[:, self.position].tolist()

    def error(self, cell: str, problem: str) -> DataError:
        """An error at the first row that holds `cell`."""
        line = self.table.lines[self.cells.index(cell)]
        return DataError(
            f"{self.table.path}, row {line}, column {self.table.names[self.position]!r}: {problem}"
        )

    def is_text(self) -> bool:
        """One number is enough to make a column numeric, so a typo cannot turn it into categories."""
        cells = [cell for cell in set(self.cells) if cell.casefold() not in MISSING]
        if any(self.number_format.parse(cell) is not None for cell in cells):
            return False
        return 2 * sum(bool(NUMBER_LIKE.match(cell)) for cell in cells) < len(cells)

    def numbers(self, allow_missing: bool) -> np.ndarray:
        """The values as float64, with NaN where one is missing."""
        cells = self.cells
        values = {cell: self._number(cell, allow_missing) for cell in dict.fromkeys(cells)}
        return np.array([values[cell] for cell in cells])

    def _number(self, cell: str, allow_missing: bool) -> float:
        value = self.number_format.parse(cell)
        if value is not None and abs(value) <= LARGEST_VALUE:
            return value
        if value is not None:
            raise self.error(cell, f"{cell[:40]} is too large for float32")
        if cell.casefold() not in MISSING:
            raise self.error(cell, f"{cell[:40]!r} is not a number. {self._advice(cell)}")
        if not allow_missing:
            raise self._missing(cell)
        return np.nan

    def _advice(self, cell: str) -> str:
        decimal = self.number_format.decimal
        if any(NumberFormat(decimal, mark).parse(cell) is not None for mark in ".,' " if mark != decimal):
            return f"The decimal mark here is {decimal!r}; if digits are grouped, set data.thousands"
        if NumberFormat("," if decimal == "." else ".").parse(cell) is not None:
            return f"The decimal mark here is {decimal!r} (data.decimal)"
        return "Correct it, or list the column in data.categorical or data.ignore"

    def _missing(self, cell: str) -> DataError:
        shown = f" ({cell!r})" if cell else ""
        return self.error(cell, f'the value is missing{shown}. Fill it in, or set data.missing = "drop"')

    def categories(self, allow_missing: bool, declared: bool) -> np.ndarray:
        """The values as text, with "" where one is missing. A `declared` column is taken as it is written."""
        cells = self.cells
        clean = {cell: " ".join(unicodedata.normalize("NFC", cell).split()) for cell in set(cells)}
        usual_spelling: dict[str, str] = {}
        for cell, _ in Counter(cells).most_common():
            # "None" is an ordinary category, where "NA" or "?" is one only if the user says so.
            if not cell or (not declared and cell.casefold() in MISSING - {"none"}):
                if not allow_missing:
                    raise self._missing(cell)
                clean[cell] = ""
            if INVISIBLE.search(clean[cell]):
                raise self.error(cell, f"{cell[:40]!r} holds an invisible character")
            usual = usual_spelling.setdefault(clean[cell].casefold(), clean[cell])
            if usual != clean[cell] and not declared:
                raise self.error(
                    cell,
                    f"{cell!r} is {usual!r} elsewhere. If they differ, list the column in data.categorical",
                )
        return np.array([clean[cell] for cell in cells], TEXT)
