"""The command line that every experiment shares."""

import argparse
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from experiments.contenders import CONTENDERS, Contender, find
from experiments.harness import command, output_folder
from experiments.harness.definition import Experiment
from experiments.harness.plan import Plan
from experiments.harness.run import FAILED, NOT_INSTALLED
from experiments.harness.runner import run_plan

MAX_STEPS = 100_000_000


def main(experiment: Experiment, argv: Sequence[str] | None = None) -> int:
    """Run an experiment as the options in `argv` (default: the command's) ask. Returns the exit status."""
    parser = argparse.ArgumentParser(f"python -m experiments.{experiment.name}", description=experiment.title)
    add_options(parser)
    return run([experiment], parser.parse_args(argv))


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `run` reads."""
    option = parser.add_argument
    command.add_shared_options(parser)
    option("--seeds", type=int, metavar="N", help="repeat with seeds 0 to N-1; two or more give intervals")
    option("--steps", type=int, metavar="N", help="train for N batch updates")
    option("--contenders", metavar="A,B", help=f"any of {', '.join(CONTENDERS)}, or a .py file of your own")
    option("--variants", metavar="A,B", default="", help="run only these of the experiment's models")
    option("--data", type=Path, metavar="DIR", help="read the data set from this folder")
    option("--scheduler", metavar="ADDRESS", help="send the seeds to this Dask cluster")


@command.guarded
def run(experiments: Sequence[Experiment], options: argparse.Namespace) -> int:
    """Run and publish each experiment. The status is 1 if a run could not be made, and 2 for bad input."""
    from experiments.report import publish  # the report imports the experiments, which import this module

    out = options.out.expanduser()
    problems, done = {}, []
    plans = [make_plan(experiment, options) for experiment in experiments]
    with output_folder.locked(out), _cluster(options.scheduler) as cluster:
        try:
            for experiment, plan in zip(experiments, plans, strict=True):
                for made in run_plan(plan, out / experiment.name, cluster, options.resume):
                    if made.status in (FAILED, NOT_INSTALLED):
                        problems[f"{experiment.name}, {made.contender}"] = f"{made.status}: {made.reason}"
                done.append(experiment)
        finally:  # all together, so that no table scrolls away; and even if a later experiment fails
            if done:
                publish(done, out)
    return command.finish(problems)


def make_plan(experiment: Experiment, options: argparse.Namespace) -> Plan:
    """Apply the command's options to the definition."""
    command.check_range("--seeds", options.seeds, 1, command.MAX_SEEDS)
    command.check_range("--steps", options.steps, 1, MAX_STEPS)

    variants, changes = [], ["quick run"] if options.quick else []
    for variant in experiment.variants:
        steps = options.steps or (
            min(variant.steps, experiment.quick_steps) if options.quick else variant.steps
        )
        variants.append(replace(variant, steps=steps))
        if steps != variant.steps:
            changes.append(f"{steps:,} step{'s' * (steps > 1)} instead of {variant.steps:,}")

    names = (options.quick and experiment.quick_contenders) or experiment.contenders
    if options.contenders is not None:
        names = command.split_names(options.contenders)
    only = command.split_names(options.variants)
    command.check_names(f"{experiment.name} variant", only, [variant.name for variant in variants])
    return Plan(
        # Without the report's hooks, a cluster's workers have nothing to unpickle but the settings.
        experiment=replace(experiment, variants=tuple(variants), figures=None, verdict=None),
        contenders=_contenders(names),
        seeds=options.seeds or (1 if options.quick else experiment.seeds),
        data_folder=options.data and options.data.expanduser().absolute(),
        changes=tuple(dict.fromkeys(changes)),
        only=only,
    )


def _contenders(names: Sequence[str]) -> tuple[Contender, ...]:
    if not names:
        raise ValueError("--contenders names nobody")
    found: dict[str, Contender] = {}
    for contender in map(find, names):
        if found.setdefault(contender.name, contender) != contender:
            raise ValueError(f"two contenders are called {contender.name}: rename one of the files")
    return tuple(found.values())


def _cluster(scheduler: str | None) -> AbstractContextManager[Any]:
    if scheduler is None:
        return nullcontext()
    if not find_spec("distributed"):
        raise ValueError('--scheduler needs Dask: pip install ".[dask]"')
    from experiments.harness.cluster import connect

    return connect(scheduler)
