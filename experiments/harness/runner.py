"""Carries out a plan, here or on a cluster, and stores each run as it finishes."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, Protocol

from experiments.harness import output_folder, records
from experiments.harness.display import Display
from experiments.harness.machine import source_digest
from experiments.harness.plan import Plan, RunKey, Stamps, data_digest, run_seed, stamp
from experiments.harness.run import OK, UNSUPPORTED, Curves, Run


class Machines(Protocol):
    """Where the seeds run."""

    def stamps(self, plan: Plan) -> list[Stamps]: ...

    def run(
        self, plan: Plan, seeds: list[int], stored: Collection[RunKey], display: Display
    ) -> Iterator[tuple[Run, Curves | None]]: ...


class ThisMachine:
    def stamps(self, plan: Plan) -> list[Stamps]:
        return [stamp(plan.contenders)]

    def run(
        self, plan: Plan, seeds: list[int], stored: Collection[RunKey], display: Display
    ) -> Iterator[tuple[Run, Curves | None]]:
        for seed in seeds:
            yield from run_seed(plan, seed, stored, display.stepped)


def run_plan(plan: Plan, folder: Path, machines: Machines, resume: bool = False) -> list[Run]:
    """Make the plan's runs and return them. The caller holds the lock on the folder's parent."""
    display = Display(plan.experiment)
    stamps = machines.stamps(plan)
    settings = _settings(plan, stamps)
    changes = "; ".join(settings["changes"])
    display.say(plan.experiment.title + (f" ({changes})" if changes else ""))
    if moved_to := output_folder.prepare(folder, settings):
        display.say(f"Records made with other settings, code or hardware are kept in {moved_to}")

    stored = _reusable(folder)  # read in any case: a damaged table should stop us before the first run
    if not resume:
        stored = set()
    missing = {
        seed: min(len(plan.missing(seed, machine, stored)) for machine in stamps)
        for seed in range(plan.seeds)
    }
    if resume:
        display.say(f"Resuming: {sum(missing.values())} of {plan.seeds * len(plan.order(0))} runs are left")

    made = []
    with display.bars:
        display.expect(sum(missing.values()))
        for run, curves in machines.run(plan, [seed for seed in missing if missing[seed]], stored, display):
            records.add(folder, run, curves)
            display.finished(run)
            made.append(run)
    return made


def _settings(plan: Plan, stamps: list[Stamps]) -> dict[str, Any]:
    """The contents of settings.json. Bad data or a bad model raises here, before anything is written."""
    data = plan.dataset(0)
    for variant in plan.experiment.variants:
        variant.network(data.input_shape, seed=0)
    changes = list(plan.changes)
    if not data.standard:
        rows = f"{len(data.x_train):,} training and {len(data.x_test):,} test rows"
        changes.append(f"--data is not the standard set ({rows})")
    return records.describe_experiment(plan.experiment) | {
        "changes": changes,
        "data_name": data.name,
        "class_names": list(data.class_names),
        "input_shape": list(data.input_shape),
        "train_rows": len(data.x_train),
        "test_rows": len(data.x_test),
        "data": data_digest(data),
        "source": source_digest(),
        "hardware": sorted({columns["machine"] for machine in stamps for columns in machine.values()}),
    }


def _reusable(folder: Path) -> set[RunKey]:
    """The stored runs that a repeat would not change. Failures are tried again."""
    runs = records.read_runs(folder / "runs.csv")
    settled = runs[runs.status.isin([OK, UNSUPPORTED])]
    return set(
        settled[["variant", "contender", "seed", "code", "machine"]].itertuples(index=False, name=None)
    )
