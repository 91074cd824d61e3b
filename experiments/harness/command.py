"""What the commands share: their common options, the checks on them, and how they end."""

import argparse
import sys
from collections.abc import Mapping
from pathlib import Path

LOCAL = Path("results/local")
MAX_SEEDS = 1000
BAD_INPUT = 2
INTERRUPTED = 130  # what a shell reports after Ctrl-C


def add_shared_options(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("--quick", action="store_true", help="a short run, labelled as such")
    option("--out", type=Path, metavar="DIR", default=LOCAL, help="write here (default: %(default)s)")
    option("--resume", action="store_true", help="run only what is missing from the output folder")


def check_range(option: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not low <= value <= high:
        raise ValueError(f"{option} must be from {low} to {high:,}, not {value}")


def split_names(text: str) -> list[str]:
    """The distinct items of a comma-separated option."""
    return list(dict.fromkeys(name.strip() for name in text.split(",") if name.strip()))


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def refuse(error: Exception) -> int:
    """Report bad input in one line. Like the two below, returns the exit status."""
    say(f"error: {' '.join(str(error).splitlines())}")
    return BAD_INPUT


def stop(out: Path) -> int:
    say(f"Stopped. What had finished is kept in {out}; add --resume to carry on.")
    return INTERRUPTED


def finish(problems: Mapping[str, str]) -> int:
    for where, problem in problems.items():
        say(f"error: {where}: {problem}")
    return 1 if problems else 0
