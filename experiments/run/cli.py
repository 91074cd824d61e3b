"""The command line: an experiment file, and the options that every experiment takes."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from experiments.harness import cli, command
from experiments.report.table import terminal
from experiments.run.build import build_experiment, describe_data
from experiments.run.experiment_file import read_experiment_file


@command.guarded
def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        "python -m experiments.run", description="Compare contenders on your own model and data."
    )
    parser.add_argument("file", type=Path, metavar="FILE.toml", help="the data, model and training settings")
    parser.add_argument(
        "--dry-run", action="store_true", help="check both files and describe the data; train nothing"
    )
    cli.add_options(parser)
    options = parser.parse_args(argv)
    experiment, data = build_experiment(read_experiment_file(options.file), options.file, options.data)
    terminal().out(describe_data(data))
    return 0 if options.dry_run else cli.run([experiment], options)
