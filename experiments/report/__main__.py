"""Redraw every table and figure from stored records, and write them on one self-contained HTML page."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from experiments.harness import command, records
from experiments.report.output import read_section, record_folders, write_page, write_section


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
            drawn[out / folder.name] = section
    if drawn:
        write_page(drawn, out, source, printed=list(drawn.values()))
    return errors


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m experiments.report", description=__doc__)
    where = "the experiments' --out (default: %(default)s); if it has no records, the reference is drawn"
    parser.add_argument("--out", type=Path, default=command.LOCAL, metavar="DIR", help=where)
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
        command.say(f"error: {message}")
    return 1 if errors else 0


if __name__ == "__main__":
    raise SystemExit(main())
