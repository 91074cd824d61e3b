"""The command line. It exits with 0 if all is right, 1 if not, and 2 if a single file cannot be checked."""

import argparse
import os
import sys
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from experiments.check.cases import MODELS, Case
from experiments.check.findings import RIGHT, SKIPPED, WRONG, Finding
from experiments.check.verdict import Settings, Verdict, check_in_worker
from experiments.contenders.user_file import ACTIVATIONS
from experiments.harness import command

MAX_STEPS = 1000
MAX_VALUES = 2**25  # weights × steps, all of which are kept
VERDICTS = command.LOCAL / "verdicts.csv"
COLUMNS = ("file", "verdict", RIGHT, WRONG, SKIPPED, "conventions", "causes", "details")


@command.guarded
def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        "python -m experiments.check",
        description="Check your own network or layers by finite differences, and compare them with Keras.",
    )
    option, default = parser.add_argument, " (default: %(default)s)"
    option("files", type=Path, nargs="+", metavar="FILE.py", help="or a folder; see docs/your-network.md")
    option("--steps", type=int, default=Settings.steps, metavar="N", help="updates on each model" + default)
    option("--tolerance", type=float, default=Settings.tolerance, metavar="T", help="relative" + default)
    option("--sizes", metavar="784,30,10", help="check this one model: the input's width, then each layer's")
    option("--activations", metavar="relu,softmax", help=f"one per layer: linear, {', '.join(ACTIVATIONS)}")
    option("--time-limit", type=float, default=Settings.seconds, metavar="S", help="for each file" + default)
    option("--csv", type=Path, metavar="FILE", help=f"write verdicts here (for several files: {VERDICTS})")
    options = parser.parse_args(argv)
    command.check_range("--steps", options.steps, 1, MAX_STEPS)
    command.check_range("--time-limit", options.time_limit, 1, 86400)
    if not 0 < options.tolerance < 1:
        raise ValueError(f"--tolerance must be above 0 and below 1, not {options.tolerance}")
    settings = Settings(_models(options), options.steps, options.tolerance, options.time_limit)
    paths = [path.expanduser() for path in options.files]
    if options.csv or len(paths) > 1 or paths[0].is_dir():
        return _check_class(paths, settings, (options.csv or VERDICTS).expanduser())
    verdict = check_in_worker(paths[0], settings)
    if verdict.error:
        raise ValueError(verdict.error)
    for line in report(verdict):
        _print(line)
    _print(f"{verdict.word}: {paths[0].name}: {_counts(verdict)}")
    return verdict.exit_status


def report(verdict: Verdict) -> Iterator[str]:
    """Findings that say the same are shown once, by the first of them."""
    for status in (RIGHT, SKIPPED, WRONG):
        groups: dict[str, list[Finding]] = {}
        for finding in verdict.having(status):
            is_layer = "->" not in finding.subject
            name = finding.subject.partition(",")[0] if is_layer else ""
            groups.setdefault(name + finding.summary, []).append(finding)
        for first, *others in groups.values():
            yield f"{first.subject} (and {len(others)} more)" if others else first.subject
            yield f"  {status}" if status == WRONG else f"  {status}: {first.summary}"
            yield from (f"  {line}" for line in first.details)


def _models(options: argparse.Namespace) -> Sequence[Case]:
    if options.sizes is None and options.activations is None:
        return MODELS
    widths, names = (
        (text or "").replace(",", " ").lower().split() for text in (options.sizes, options.activations)
    )
    if len(widths) < 2 or not all(width.isdecimal() and int(width) > 0 for width in widths):
        raise ValueError("--sizes must be two or more positive whole numbers, such as 784,30,10")
    sizes = tuple(map(int, widths))
    if len(names) != len(sizes) - 1 or not set(names) <= {"linear", *ACTIVATIONS} or "softmax" in names[:-1]:
        raise ValueError(
            f"--activations must be {len(sizes) - 1} of linear, {', '.join(ACTIVATIONS)} (softmax only last)"
        )
    if names[-1] == "softmax" and sizes[-1] == 1:
        raise ValueError("a softmax of one output is always 1; use sigmoid, or two outputs")
    if (values := options.steps * sum(a * b for a, b in pairwise(sizes))) > MAX_VALUES:
        raise ValueError(
            f"weights times steps is {values:,}; the limit is {MAX_VALUES:,}. Use smaller --sizes"
        )
    return [Case(sizes, tuple(names))]


def _check_class(paths: list[Path], settings: Settings, target: Path) -> int:
    from experiments.report.table import Table, to_csv, write_text  # slow to import, for one file

    files = [file for path in paths for file in (sorted(path.glob("*.py")) if path.is_dir() else [path])]
    if not files:
        raise ValueError(f"there is no .py file in {', '.join(map(str, paths))}")
    if target.suffix.lower() != ".csv":
        raise ValueError(f"--csv must name a .csv file, not {target}")
    target.parent.mkdir(parents=True, exist_ok=True)
    rows = []
    for file in files:
        verdict = check_in_worker(file, settings)
        notes = [f"{wrong.subject}: {wrong.details[0]}" for wrong in verdict.having(WRONG)]
        notes += [line for right in verdict.having(RIGHT) for line in right.details if "remark:" in line]
        note, causes = verdict.error or next(iter(notes), ""), verdict.summaries(WRONG)
        counts = [len(verdict.having(status)) for status in (RIGHT, WRONG, SKIPPED)]
        name = os.fsencode(file).decode(errors="backslashreplace")  # whatever the locale
        cells = [name, verdict.word, *counts, verdict.summaries(RIGHT), causes, note]
        rows.append([_printable(str(cell), "utf-8") for cell in cells])
        _print(f"{verdict.word}: {name}: {causes or (note if verdict.exit_status else _counts(verdict))}")
    write_text(target, to_csv(Table("", "", COLUMNS, rows)))
    failed = sum(row[1] == "FAILED" for row in rows)
    _print(f"{failed} of {len(rows)} files failed. The verdicts are in {target}")
    return 1 if failed else 0


def _counts(verdict: Verdict) -> str:
    found = {status: len(verdict.having(status)) for status in (RIGHT, WRONG, SKIPPED)}
    return ", ".join(f"{count} {status}" for status, count in found.items() if count)


def _printable(text: str, encoding: str) -> str:
    """A file's name or message stays one line of text."""
    line = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    return line.encode(encoding, "backslashreplace").decode(encoding)


def _print(line: str) -> None:
    print(_printable(line, sys.stdout.encoding or "utf-8"), flush=True)
