"""Steady-state time per step, and per prediction, over many shapes of network.

`cases` and `suites` say what is timed, `timing` how, `workers` where, and `rounds` in what order. `records`
stores the timings, and `results`, `summary` and `charts` report them.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from experiments.report import Section


def section(folder: Path) -> Section:
    """The tables, figures and findings of the records in `folder`."""
    from experiments.scaling.summary import read_section  # a timed process has no use for matplotlib

    return read_section(folder)
