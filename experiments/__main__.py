"""`python -m experiments`: the two experiments of Stepanovsky (2021), or those named."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from experiments import NAMES, built_in
from experiments.harness import cli

DEFAULT = ("regression", "mnist")
OTHER_COMMANDS = {
    "scaling": "Time per step against width, depth and batch size",
    "run": "Your own model and data, from a TOML file",
    "check": "Your own implementation, stepped beside Keras",
    "report": "Redraw every table and figure from stored records",
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m experiments", description="Run ournet beside its peers.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {' and '.join(DEFAULT)}")
    parser.add_argument("--list", action="store_true", help="name every experiment")
    cli.add_options(parser)
    options = parser.parse_intermixed_args(argv)
    if options.list:
        for name, title in ({name: built_in(name).title for name in NAMES} | OTHER_COMMANDS).items():
            print(f"python -m experiments.{name:<12}{title}")
        return 0
    for name in options.names:
        if name in OTHER_COMMANDS:
            parser.error(f"{name} is a command of its own: python -m experiments.{name}")
        if name not in NAMES:
            parser.error(f"unknown experiment {name!r}: choose from {', '.join(NAMES)}")
    return cli.run([built_in(name) for name in options.names or DEFAULT], options)


if __name__ == "__main__":
    raise SystemExit(main())
