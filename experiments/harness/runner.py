"""Carries out a plan, here or on a cluster, and stores each run as it finishes."""

from pathlib import Path
from typing import Any

from experiments.harness import output_folder, records
from experiments.harness.assessment import baseline, validation_curve
from experiments.harness.display import Display
from experiments.harness.environment import limits
from experiments.harness.machine import source_digest
from experiments.harness.plan import Plan, Stamps, data_digest, run_seed, stamp
from experiments.harness.run import OK, UNSUPPORTED, Run


def run_plan(plan: Plan, folder: Path, cluster: Any = None, resume: bool = False) -> list[Run]:
    """Make the plan's runs, here or on a `Cluster`. The caller holds the lock on the folder's parent."""
    display = Display(plan.experiment)
    stamps = cluster.stamps(plan) if cluster else [stamp(plan.contenders)]
    settings = _settings(plan, stamps)
    changes = "; ".join(settings["changes"])
    display.say(plan.experiment.title + (f" ({changes})" if changes else ""))
    output_folder.prepare(folder, settings)

    runs = records.read_runs(folder / "runs.csv")  # in any case: a damaged table should stop us at once
    settled = runs[runs.status.isin([OK, UNSUPPORTED] if resume else [])]  # failures are tried again
    stored = set(settled.set_index(["variant", "contender", "seed", "code", "machine"]).index)
    missing = [min(len(plan.missing(seed, own, stored)) for own in stamps) for seed in range(plan.seeds)]
    if resume:
        total = plan.seeds * len(plan.contenders) * len(plan.variants)
        display.say(f"Resuming: {sum(missing)} of {total} runs are left")

    seeds, made = [seed for seed, count in enumerate(missing) if count], []
    here = (finished for seed in seeds for finished in run_seed(plan, seed, stored, display.stepped))
    with display.bars:
        display.expect(sum(missing))
        for run, curves in cluster.run(plan, seeds, stored, display) if cluster else here:
            records.add(folder, run, curves)
            display.finished(run)
            made.append(run)
    if plan.experiment.assessed or plan.experiment.examine:
        _train_untimed(plan, folder, display)
    return made


def _train_untimed(plan: Plan, folder: Path, display: Display) -> None:
    """Record the validation curves that are missing, and examine those networks."""
    curves, examined = (records.read_json(folder / name) for name in (records.VALIDATION, records.EXAMINED))
    data, examine = plan.dataset(0), plan.experiment.examine
    for variant in (variant for variant in plan.variants if variant.name not in curves):
        display.say(f"Training “{variant.name}” once more, untimed, for its validation curves")
        curves[variant.name], net = validation_curve(variant, data)
        if examine:
            examined[variant.name] = examine(net, data)
            records.write_json(folder / records.EXAMINED, examined)
        records.write_json(folder / records.VALIDATION, curves)


def _settings(plan: Plan, stamps: list[Stamps]) -> dict[str, Any]:
    """The contents of settings.json. Bad data or a bad model raises here, before anything is written."""
    data = plan.dataset(0)
    for variant in plan.experiment.variants:
        variant.network(data.input_shape, seed=0)
    changes = [*plan.changes, *limits()]
    if not data.standard:
        rows = f"{len(data.x_train):,} training and {len(data.x_test):,} test rows"
        changes.append(f"--data is not the standard set ({rows})")
    return records.describe_experiment(plan.experiment) | {
        "changes": changes,
        "cautions": list(data.cautions),
        "baseline": baseline(data) if plan.experiment.assessed else {},
        "data_name": data.name,
        "class_names": list(data.class_names),
        "input_shape": list(data.input_shape),
        "train_rows": len(data.x_train),
        "test_rows": len(data.x_test),
        "data": data_digest(data),
        "source": source_digest(),
        "hardware": sorted({columns["machine"] for machine in stamps for columns in machine.values()}),
    }
