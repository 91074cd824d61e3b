"""Turn a column of text into numbers or categories, naming the row of any mistake."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection

import numpy as np
import pandas as pd

from experiments.datasets.cells import MISSING, NUMBER_LIKE, QUANTITY, NumberFormat
from experiments.datasets.dataset import LARGEST_VALUE, listed
from experiments.datasets.problems import Problems

INVISIBLE = re.compile("[\\x00-\\x1f\\u200b\\ufeff]")  # would make two categories that look alike
ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|no|nr|key|code|index|number)\.?$|^id[\W_])|[a-z](Id|ID|No|Number)$|^.ID$"
)
FEW_LABELS = 20
MAX_CATEGORIES = 1000
ROWS_TO_SPOT_NAMES = 20


class Column:
    """`cells` is indexed by file and line. A `declared` column holds categories, exactly as written."""

    def __init__(
        self,
        cells: pd.Series,
        form: NumberFormat,
        problems: Problems,
        declared: bool = False,
        is_input: bool = False,
    ) -> None:
        self.cells, self.form, self.problems, self.declared = cells, form, problems, declared
        self.name, self.is_input = str(cells.name), is_input
        self.counts = Counter(cells.tolist())
        self.numbers = {cell: n for cell in self.counts if (n := form.parse(cell)) is not None}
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

    def complain(self, cells: Collection[str], problem: str, **mending: str) -> None:
        """Report the rows that hold any of `cells`. The first of them stands for {} in `problem`."""
        if cells:
            found = self.cells[self.cells.isin(list(cells))]
            (path, line), problem = found.index[0], problem.replace("{}", repr(found.iloc[0][:40]), 1)
            rows = f" [{len(found):,} rows]" * (len(found) > 1)
            if not self.is_input:
                mending.pop("ignore", None)
            self.problems.add(f"{path}, row {line}, column {self.name!r}: {problem}{rows}", **mending)

    def values(self) -> np.ndarray:
        """Floats or text, with NaN where a value is missing."""
        # "None" is an ordinary category, where "NA" or "?" is one only if the user says so.
        gaps = {""} if self.declared else MISSING - {"none"} if self.is_text else MISSING
        missing = [cell for cell in self.counts if cell not in self.numbers and cell.casefold() in gaps]
        meanings = self._categories(missing) if self.is_text else self._numbers()
        if self.problems.settings.missing == "error":
            self.complain(missing, "the value is missing ({})", missing="fill")
        return np.array(
            [meanings.get(c, np.nan) for c in self.cells.tolist()], object if self.is_text else float
        )

    def _numbers(self) -> dict[str, float]:
        large = [cell for cell, number in self.numbers.items() if abs(number) > LARGEST_VALUE]
        self.complain(large, "{} is too large for float32", ignore=self.name)
        problem, decimal = "{} is not a number", self.form.decimal
        marks = f"{problem}. The decimal mark here is {decimal!r}"
        grouping = [m for m in ".,' " if m != decimal and self._words_parse(NumberFormat(decimal, m))]
        if self.problems.settings.header is not True and self.words == [self.cells.iloc[0]]:
            self.complain(self.words, f"{problem}. If this row is a header, leave out data.header")
        elif grouping:
            self.complain(self.words, f"{marks}; grouped digits need data.thousands", thousands=grouping[0])
        elif self._words_parse(NumberFormat("," if decimal == "." else ".")):
            self.complain(self.words, f"{marks} (data.decimal)")
        elif len(self.counts) <= min(FEW_LABELS if self.numbers else MAX_CATEGORIES, len(self.cells) // 10):
            self.complain(self.words, problem, categorical=self.name)
        else:
            self.complain(self.words, problem, ignore=self.name)
        return self.numbers

    def _words_parse(self, form: NumberFormat) -> bool:
        return all(form.parse(word) is not None for word in self.words)

    def _categories(self, missing: list[str]) -> dict[str, str]:
        common_first = [cell for cell, _ in self.counts.most_common() if cell not in missing]
        clean = {cell: " ".join(unicodedata.normalize("NFC", cell).split()) for cell in common_first}
        hidden = [cell for cell, name in clean.items() if INVISIBLE.search(name)]
        self.complain(hidden, "{} holds an invisible character", ignore=self.name)
        distinct, rows = len(self.counts), len(self.cells)
        plain = {
            cell: unicodedata.normalize("NFKC", name).casefold().rstrip(".") for cell, name in clean.items()
        }
        usual = {plain[cell]: clean[cell] for cell in reversed(clean)}
        respelt = {cell: usual[plain[cell]] for cell in clean if clean[cell] != usual[plain[cell]]}
        if self.declared:
            return clean
        if self.is_input and (distinct > MAX_CATEGORIES or 2 * distinct > rows >= ROWS_TO_SPOT_NAMES):
            problem = f"{distinct:,} different values ({listed(clean, 3)}) look like names or IDs"
            self.complain(clean, problem, ignore=self.name)
        elif first := next((cell for cell in self.counts if cell in respelt), None):
            self.complain(respelt, f"{{}} is {respelt[first]!r} elsewhere", categorical=self.name)
        return clean

    def looks_like_an_id(self) -> bool:
        """Values that seldom repeat, and are labels, or whole numbers that count rows or are named so."""
        present = [*self.words, *self.numbers]
        rows = sum(map(self.counts.__getitem__, present))
        seldom_repeat = 2 * len(present) > rows >= ROWS_TO_SPOT_NAMES
        if self.words or self.is_text or not seldom_repeat:
            return seldom_repeat
        numbers = np.array(list(self.numbers.values()))
        counts_rows = len(numbers) == rows and (np.ptp(numbers) < 2 * rows or (np.diff(numbers) > 0).all())
        return not (numbers % 1).any() and bool(counts_rows or ID_NAME.search(self.name))
