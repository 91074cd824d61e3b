"""Redraw every table and figure from stored records, and write them on one self-contained HTML page."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from experiments.harness import command, records
from experiments.report.output import draw, record_folders, write_page


def redraw(out: Path, reference: bool) -> dict[str, str]:
    """Returns the errors, by where they arose. A damaged folder does not keep the others from being drawn."""
    if (out / "runs.csv").exists():
        return {str(out): f"this is one experiment's folder: give its parent, {out.resolve().parent}"}
    source = out if record_folders(out) and not reference else records.REFERENCE
    if not (folders := record_folders(source)):
        return {str(out): "no records, and no reference run: run `python -m experiments` first"}
    target = out if source is out else out / "reference"
    drawn, errors = draw(folders, target, lazily=False)
    if drawn:
        origin = "the reference run" if source.resolve() == records.REFERENCE.resolve() else "local runs"
        write_page(drawn, target, origin, printed=list(drawn.values()))
    return errors


@command.guarded
def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m experiments.report", description=__doc__)
    where = "the experiments' --out (default: %(default)s); if it has no records, the reference is drawn"
    parser.add_argument("--out", type=Path, default=command.LOCAL, metavar="DIR", help=where)
    parser.add_argument("--reference", action="store_true", help="draw the reference run in any case")
    options = parser.parse_args(argv)
    return command.finish(redraw(options.out.expanduser(), options.reference))


if __name__ == "__main__":
    raise SystemExit(main())
