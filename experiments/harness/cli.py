"""The command line that every experiment shares."""

from __future__ import annotations

from collections.abc import Sequence

from experiments.harness.definition import Experiment


def main(experiment: Experiment, argv: Sequence[str] | None = None) -> int:
    """Run an experiment as the options in `argv` (default: the command's) ask. Returns the exit status.

    It ends by calling `experiments.report.publish(experiment, OUT / experiment.name)`.
    """
    raise NotImplementedError
