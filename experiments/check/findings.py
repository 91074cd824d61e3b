"""What checking one model or layer can find."""

import sysconfig
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

RIGHT, WRONG, SKIPPED = "right", "wrong", "skipped"
NOT_USERS_CODE = (*map(sysconfig.get_path, ("purelib", "stdlib")), str(Path(__file__).parents[1]), "<")


class Finding(NamedTuple):
    subject: str
    status: str
    summary: str  # the convention, the causes' names or the reason to skip; equal ones are shown once
    details: Sequence[str] = ()


class Cause(NamedTuple):
    name: str
    advice: str


class Wrong(Exception):
    def __init__(self, difference: str, *causes: Cause, notes: Sequence[str] = ()) -> None:
        self.difference, self.causes, self.notes = difference, causes, notes

    def finding(self, subject: object) -> Finding:
        details = [f"first difference: {self.difference}", *self.notes]
        details += [f"cause: {name}: {advice}" for name, advice in self.causes]
        return Finding(str(subject), WRONG, "; ".join(dict(self.causes)), details)


def describe_exception(error: BaseException) -> str:
    """One line, with the last place in the user's code that it passed through."""
    frames = [
        f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(NOT_USERS_CODE)
    ]
    place = f" at {Path(frames[-1].filename).name}, line {frames[-1].lineno}" if frames else ""
    return f"{type(error).__name__}{place}: {' '.join(str(error).split())[:300]}"
