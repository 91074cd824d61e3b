"""Numbers as people write them: with a decimal point or a decimal comma, never guessed between the two."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

FRACTION = re.compile(r"[-+−]?\d*([.,])\d+(?:[eE][-+]?\d+)?")
COULD_BE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
# "12 kg", "$5", "(3)", "2024-01-31": meant as a quantity, so never a category unless the user says so.
NUMBER_LIKE = re.compile(r"(?:[A-Z]{3}\s)?[\W_]*\d")


@dataclass(frozen=True)
class NumberFormat:
    decimal: str = "."
    thousands: str = ""

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        mark, group = re.escape(self.decimal), r"\s" if self.thousands == " " else re.escape(self.thousands)
        whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)" if group else r"\d+"
        return re.compile(rf"[-+−]?(?:{whole}(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d+)?")

    def parse(self, text: str) -> float | None:
        if not self._pattern.fullmatch(text):
            return None
        if self.thousands:
            text = "".join(text.replace(self.thousands, "").split())
        return float(text.replace(self.decimal, ".").replace("−", "-"))


def decimal_mark(cells: Iterable[str], delimiter: str) -> str | None:
    """The mark that most of the cells use, or None if every one could be a thousands separator instead."""
    sure, doubtful = {".": 0, ",": 0}, set()
    for cell in cells:
        if match := FRACTION.fullmatch(cell):
            if COULD_BE_THOUSANDS.fullmatch(cell):
                doubtful.add(match[1])
            else:
                sure[match[1]] += 1
    if any(sure.values()):
        return "," if sure[","] > sure["."] else "."
    return None if "," in doubtful or (doubtful and delimiter == ";") else "."
