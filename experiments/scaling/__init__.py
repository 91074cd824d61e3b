"""Speed over many shapes of network, and over each way of calling one.

`cases` and `suites` say what is timed, and `timers` how. `cli` runs the rounds on the harness's workers,
into its records. `results`, `summary` and `charts` report them.
"""

from pathlib import Path
from typing import Any


def section(folder: Path) -> Any:
    """The tables, figures and findings of the records in `folder`."""
    from experiments.scaling.summary import read_section  # a timed process has no use for matplotlib

    return read_section(folder)
