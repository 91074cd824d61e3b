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

from experiments.scaling.cases import Case
from ournet.files import atomic_write

NAME = "scaling"
FILE = "timings.csv"

CASE_COLUMNS = {field.name: str(field.type) for field in fields(Case)}
COLUMNS = {
    **{"case": "str", "contender": "str", "round": "int", "status": "str", "seconds": "float"},
    **{"reason": "str", "tuning": "str"},
    **CASE_COLUMNS,
    "shape_seed": "Int64",  # of a case that was drawn at random
    "sgemm_gflops": "float",  # measured as the command began
    **dict.fromkeys(("versions", "system", "cpu", "blas", "code", "machine"), "str"),
    "threads": "int",
}


def read(folder: Path) -> pd.DataFrame:
    """Empty if nothing is timed yet."""
    path = folder / FILE
    if not path.exists():
        return pd.DataFrame(columns=list(COLUMNS))
    optional = {"seconds": [""], "shape_seed": [""]}
    try:
        timings = pd.read_csv(
            path, usecols=list(COLUMNS), dtype=COLUMNS, keep_default_na=False, na_values=optional
        )
    except ValueError as error:
        raise ValueError(f"cannot read {path}: {error}") from error
    return timings.assign(reason=timings.reason.str.removeprefix("'"))


def add(folder: Path, rows: Sequence[dict[str, Any]]) -> None:
    """Store all the rounds of one case, in place of any earlier ones: only interleaved rounds compare."""
    stored = read(folder)
    kept = stored[stored.case != rows[0]["case"]].to_dict("records")
    timings = pd.DataFrame([*kept, *rows], columns=list(COLUMNS)).astype({"shape_seed": "Int64"})
    # A leading quote keeps a spreadsheet from reading a library's message as a formula.
    timings["reason"] = timings.reason.str.replace(r"^(?=[=+\-@'])", "'", regex=True)
    with atomic_write(folder / FILE) as temporary:
        timings.to_csv(temporary, index=False, float_format="%.6g", lineterminator="\n")
