"""The command line. It exits with 0 if the network agrees, 1 if it differs and 2 if it cannot be checked."""

import argparse
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from experiments.check.cases import CASES, Case
from experiments.check.compare import describe_exception, first_difference
from experiments.contenders import Unsupported
from experiments.contenders.user_file import ACTIVATIONS, AdapterError, load_adapter
from experiments.harness import command

MAX_STEPS = 1000
MAX_VALUES = 2**25  # weights × steps, all of which are kept


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        "python -m experiments.check", description="Step your own network beside Keras in float64."
    )
    option = parser.add_argument
    option("file", type=Path, metavar="FILE.py", help="defines the class Adapter; see examples/my_net.py")
    option("--steps", type=int, default=20, metavar="N", help="updates on each model (default: %(default)s)")
    option(
        "--tolerance", type=float, default=1e-9, metavar="T", help="largest difference (default: %(default)s)"
    )
    option("--sizes", metavar="784,30,10", help="check this one model: the input's width, then each layer's")
    option(
        "--activations",
        metavar="relu,softmax",
        help=f"with --sizes, one per layer: linear, {', '.join(ACTIVATIONS)}",
    )
    options = parser.parse_args(argv)
    try:
        return _check(options.file.expanduser(), _cases(options), options.steps, options.tolerance)
    except ValueError as error:
        return command.refuse(error)
    except KeyboardInterrupt:
        return command.INTERRUPTED


def _cases(options: argparse.Namespace) -> Sequence[Case]:
    command.check_range("--steps", options.steps, 1, MAX_STEPS)
    if not 0 < options.tolerance < 1:
        raise ValueError(f"--tolerance must be above 0 and below 1, not {options.tolerance}")
    if options.sizes is None and options.activations is None:
        return CASES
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
    if (values := options.steps * sum(a * b for a, b in pairwise(sizes))) > MAX_VALUES:
        raise ValueError(
            f"weights times steps is {values:,}; the limit is {MAX_VALUES:,}. Use smaller --sizes"
        )
    return [Case(sizes, tuple(names), "cross_entropy" if names[-1] == "softmax" else "mse")]


def _check(path: Path, cases: Sequence[Case], steps: int, tolerance: float) -> int:
    try:
        adapter = load_adapter(path)
    except AdapterError:
        raise
    except (Exception, SystemExit) as error:
        raise AdapterError(f"{path} could not be imported: {describe_exception(error)}") from None
    agreed = differed = 0
    for case in cases:
        print(case, flush=True)
        try:
            difference = first_difference(adapter, case, steps, tolerance)
        except Unsupported as reason:
            print(f"  skipped: {reason}")
            continue
        if difference is None:
            agreed += 1
            length = f"{steps} step{'s' * (steps > 1)}"
            print(f"  ok: outputs, loss and updates agree with Keras to {tolerance:g} over {length}")
            continue
        differed += 1
        print(f"  first difference: {difference}")
        for cause in difference.causes:
            print(f"  cause: {cause.name}: {cause.advice}")
        if not difference.causes:
            print("  cause: none of the usual mistakes; start from the place above")
    if not agreed + differed:
        raise AdapterError(
            "the adapter skipped every model; name one that it takes with --sizes and --activations"
        )
    if differed:
        print(f"FAILED: {path.name} differs from Keras on {differed} of {agreed + differed} models checked")
    else:
        print(f"PASSED: {path.name} agrees with Keras on {agreed} of {len(cases)} models")
    return 1 if differed else 0
