"""Turn a column of text into numbers or categories, naming the row of any mistake."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import pandas as pd

from experiments.datasets.cells import MISSING, NUMBER_LIKE, QUANTITY, NumberFormat
from experiments.datasets.dataset import LARGEST_VALUE, DataError, listed

INVISIBLE = re.compile("[\\x00-\\x1f\\u200b\\ufeff]")  # would make two categories that look alike
FEW_LABELS = 20
MAX_CATEGORIES = 1000


class Column:
    """`cells` is indexed by file and line. A `declared` column holds categories, exactly as written."""

    def __init__(self, cells: pd.Series, number_format: NumberFormat, declared: bool) -> None:
        self.cells, self.number_format, self.declared = cells, number_format, declared
        self.counts = Counter(cells.tolist())
        self.numbers = {cell: n for cell in self.counts if (n := number_format.parse(cell)) is not None}
        self.words = [c for c in self.counts if c not in self.numbers and c.casefold() not in MISSING]
        self.is_text = declared or self._holds_labels()

    def _holds_labels(self) -> bool:
        """Neither a typo among numbers nor a unit after them may turn a column into categories."""
        words, numbers = self.words, self.numbers
        with_digits = [word for word in words if NUMBER_LIKE.match(word)]
        if not words or (not numbers and 2 * len(with_digits) < len(words)):
            return bool(words)
        if len(words) + len(numbers) > FEW_LABELS or any(map(QUANTITY.fullmatch, words)):
            return False
        if numbers:  # such as 0, 1, 2 and "3+": both kinds are too common to be slips
            rarest = min(sum(map(self.counts.__getitem__, numbers)), *map(self.counts.__getitem__, words))
            return all(n.is_integer() for n in numbers.values()) and rarest > max(1, len(self.cells) // 100)
        # Fractions that all end alike have a unit, even one that we do not know.
        endings = {word.lstrip("0123456789.,-") for word in words}
        return len(endings) > 1 or not any(re.match(r"-?\d+[.,]\d", word) for word in words)

    def complain(self, cells: Sequence[str], problem: str) -> None:
        """Report the first row that holds any of `cells`, which stands for {} in `problem`."""
        for (path, line), cell in self.cells[self.cells.isin(cells)].items() if cells else ():
            problem = problem.replace("{}", repr(cell[:40]))
            raise DataError(f"{path}, row {line}, column {self.cells.name!r}: {problem}")

    def values(self, allow_missing: bool) -> pd.Series:
        """Floats or text, with NaN where a value is missing."""
        # "None" is an ordinary category, where "NA" or "?" is one only if the user says so.
        gaps = {""} if self.declared else MISSING - {"none"} if self.is_text else MISSING
        missing = [cell for cell in self.counts if cell not in self.numbers and cell.casefold() in gaps]
        meanings = self._categories(missing) if self.is_text else self._numbers()
        if not allow_missing:
            self.complain(missing, 'the value is missing ({}). Fill it in, or set data.missing = "drop"')
        return self.cells.map(meanings).astype(object if self.is_text else float)

    def _numbers(self) -> dict[str, float]:
        large = [cell for cell, number in self.numbers.items() if abs(number) > LARGEST_VALUE]
        self.complain(large, "{} is too large for float32")
        for word in self.words[:1]:
            self.complain(self.words, f"{{}} is not a number. {self._advice(word)}")
        return self.numbers

    def _advice(self, cell: str) -> str:
        decimal = self.number_format.decimal
        if any(NumberFormat(decimal, mark).parse(cell) is not None for mark in ".,' " if mark != decimal):
            return f"The decimal mark here is {decimal!r}; if digits are grouped, set data.thousands"
        if NumberFormat("," if decimal == "." else ".").parse(cell) is not None:
            return f"The decimal mark here is {decimal!r} (data.decimal)"
        return "Correct it, or list the column in data.categorical or data.ignore"

    def _categories(self, missing: list[str]) -> dict[str, str]:
        common_first = [cell for cell, _ in self.counts.most_common() if cell not in missing]
        clean = {cell: " ".join(unicodedata.normalize("NFC", cell).split()) for cell in common_first}
        self.complain([c for c in clean if INVISIBLE.search(clean[c])], "{} holds an invisible character")
        usual = {name.casefold(): name for name in reversed(clean.values())}
        for cell, name in clean.items():
            if name != usual[name.casefold()] and not self.declared:
                advice = "If they differ, list the column in data.categorical"
                self.complain([cell], f"{{}} is {usual[name.casefold()]!r} elsewhere. {advice}")
        return clean

    def check_not_names(self) -> None:
        distinct, rows = len(self.counts), len(self.cells)
        if self.is_text and not self.declared and (distinct > MAX_CATEGORIES or 2 * distinct > rows >= 20):
            problem = f"{distinct:,} different values ({listed(self.counts, 3)}) look like names"
            self.complain(self.words, f"{problem}. List the column in data.ignore, or in data.categorical")
