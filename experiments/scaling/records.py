"""The timings on disk.

    OUT/scaling/settings.json   the format version, and what all the timings have in common
    OUT/scaling/timings.csv     one row per (case, contender, round), with the case's fields and the machine's

Suites run at different times add up, as long as settings, code and hardware stay the same.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd

from experiments.harness.records import read_csv, write_csv
from experiments.scaling.cases import Case

NAME = "scaling"
FILE = "timings.csv"

CASE_COLUMNS = {field.name: str(field.type) for field in fields(Case)}
COLUMNS = {
    **{"case": "str", "contender": "str", "round": "int", "status": "str", "seconds": "float"},
    **{"reason": "str", "tuning": "str"},
    **CASE_COLUMNS,
    "shape_seed": "Int64",  # of a case that was drawn at random
    "sgemm_gflops": "float",  # measured as the command began
    "sgemm_library": "str",  # that reached it
    **dict.fromkeys(("versions", "system", "cpu", "blas", "code", "machine"), "str"),
    "threads": "int",
}


def read(folder: Path) -> pd.DataFrame:
    """Empty if nothing is timed yet."""
    return read_csv(folder / FILE, COLUMNS)


def add(folder: Path, rows: Sequence[dict[str, Any]]) -> None:
    """Store all the rounds of one case, in place of any earlier ones: only interleaved rounds compare."""
    stored = read(folder)
    kept = stored[stored.case != rows[0]["case"]].to_dict("records")
    write_csv(folder / FILE, [*kept, *rows], COLUMNS)
