"""What the commands share: their common options, the checks on them, and how they end."""

import argparse
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import wraps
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


def check_names(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f"unknown {kind} {name!r}: choose from {', '.join(known)}")


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def guarded(command: Callable[..., int]) -> Callable[..., int]:
    """Bad input and Ctrl-C end the command with their exit status, and with no traceback."""

    @wraps(command)
    def run(*arguments: object) -> int:
        try:
            return command(*arguments)
        except (ValueError, OSError) as error:
            say(f"error: {error}".strip())
            return BAD_INPUT
        except KeyboardInterrupt:
            return INTERRUPTED

    return run


def finish(problems: Mapping[str, str]) -> int:
    for where, problem in problems.items():
        say(f"error: {where}: {problem}")
    return 1 if problems else 0
