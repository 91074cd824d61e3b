"""Redraw every table and figure from stored records, and write them on one self-contained HTML page."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from pathlib import Path

from experiments import NAMES, built_in
from experiments.harness import records
from experiments.report.measures import variants
from experiments.report.page import PAGE_NAME, write_page
from experiments.report.section import Section, print_section, section_of, write_section

# Modules of `experiments` with records of their own kind: one or more CSV files in OUT/NAME.
# Each has a function `section(folder) -> Section`.
OWN_RECORDS = ("scaling",)


def record_folders(root: Path) -> list[Path]:
    """The built-in experiments in their usual order, then the user's own."""
    own = [root / name for name in OWN_RECORDS if any((root / name).glob("*.csv"))]
    order = {name: place for place, name in enumerate([*NAMES, *OWN_RECORDS])}
    found = {*records.folders(root), *own}
    return sorted(found, key=lambda folder: (order.get(folder.name, len(order)), folder.name))


def read_section(folder: Path) -> Section:
    if folder.name in OWN_RECORDS:
        return importlib.import_module(f"experiments.{folder.name}").section(folder)
    stored = records.load(folder)
    if stored.experiment.name in NAMES:
        definition = built_in(stored.experiment.name)
        # A user's own experiment may have taken a built-in's name.
        same_variants = [variant.name for variant in definition.variants] == variants(stored)
        if same_variants and definition.title == stored.experiment.title:
            return section_of(stored, definition)
    return section_of(stored, stored.experiment)


def redraw(folders: Sequence[Path], out: Path, source: str) -> list[str]:
    """Returns the errors. A damaged folder does not keep the others from being drawn."""
    drawn, errors = {}, []
    for folder in folders:
        try:
            section = read_section(folder)
            write_section(section, out / folder.name)
        except ValueError as error:
            errors.append(str(error))
        else:
            print_section(section)
            drawn[out / folder.name] = section
    if drawn:
        write_page(drawn, out / PAGE_NAME, source)
        print(f"\nDrawn from {source}. Open {out / PAGE_NAME}")
    return errors


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m experiments.report", description=__doc__)
    parser.add_argument(
        "--out",
        type=Path,
        default=records.LOCAL,
        metavar="DIR",
        help="the folder that the experiments wrote to (default: %(default)s); "
        "if it has no records, the reference run is drawn into DIR/reference",
    )
    parser.add_argument("--reference", action="store_true", help="draw the reference run in any case")
    options = parser.parse_args(argv)
    out = options.out.expanduser()
    folders = [] if options.reference else record_folders(out)
    is_reference = not folders or out.resolve() == records.REFERENCE.resolve()
    if (out / "runs.csv").exists():
        errors = [f"{out} is one experiment's folder: give the folder that holds it, {out.resolve().parent}"]
    else:
        if not folders:
            folders, out = record_folders(records.REFERENCE), out / "reference"
        try:
            errors = redraw(folders, out, "the reference run" if is_reference else "local runs")
        except OSError as error:
            errors = [f"cannot write the report: {error}"]
        if not folders:
            errors = [f"no records in {options.out}, and no reference run: run `python -m experiments` first"]
    for message in errors:
        print(f"error: {message}", file=sys.stderr)
    return 1 if errors else 0


if __name__ == "__main__":
    raise SystemExit(main())
