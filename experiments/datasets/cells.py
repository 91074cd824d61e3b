"""What one cell's text is: a number as people write them, a quantity with its unit, or a gap."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-"])
FRACTION = re.compile(r"[-+−]?\d*([.,])\d+(?:[eE][-+]?\d+)?")
COULD_BE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
NUMBER_LIKE = re.compile(r"(?:[A-Z]{3}\s)?[\W_]*\d")  # "1Story" and "10-19" as well as "12 kg"

_CURRENCY = "[$€£¥₹]|USD|EUR|GBP|CHF|JPY|INR"
_AMOUNT = r"[-+−]?\d[\d.,'\s]*"
# A lone capital counts only after a space, since "4G" and "2A" are labels.
_UNIT = (
    r"[%‰°\"'].*|[mgls]|(?<=\s)[A-Z]|(?i:[kcmµn][mgls]|[kmgt]b|[km]?(?:wh|hz|pa|cal)|kw|cc|hp|in|ft|mi|mph|oz"
    r"|h|(?:lb|hr|yr|sec|min|second|minute|hour|day|week|month|year|mile|met(?:er|re)|gram)s?)"
)
QUANTITY = re.compile(
    rf"(?:-?(?:{_CURRENCY}|\()\s?)?{_AMOUNT}(?:\)|{_CURRENCY}|(?:{_UNIT})[23²³]?(?:/\w+)?)?"  # "$5", "7.4 cm"
    r"|\d+[-/]\w+[-/]\d+.*|\d+:\d\d.*"  # a date or a time
)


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
    for match in filter(None, map(FRACTION.fullmatch, cells)):
        if COULD_BE_THOUSANDS.fullmatch(match[0]):
            doubtful.add(match[1])
        else:
            sure[match[1]] += 1
    if any(sure.values()):
        return "," if sure[","] > sure["."] else "."
    return None if "," in doubtful or (doubtful and delimiter == ";") else "."
