"""Records with chosen numbers, written in the harness's own format, so that nothing has to be trained."""

import numpy as np

from experiments.harness import records
from experiments.harness.run import OK, Run, thinned

STEPS = 60


def run(variant, contender, seed=0, **columns):
    measured = {
        "status": OK,
        "train_seconds": 1.0,
        "compile_seconds": 0.25,
        "startup_seconds": 0.5,
        "peak_rss_mb": 100,
        "test_loss": 0.1,
        "train_accuracy": 0.98,
        "test_accuracy": 0.97,
        "steps_to_target": 30,
        "seconds_to_target": 0.5,
        "cpu": "Some CPU",
        "threads": 2,
    }
    return Run(variant, contender, seed, **(measured | columns if "status" not in columns else columns))


def store(folder, experiment, runs, changes=(), loss=None):
    """Write the records, and read them back."""
    rows = {"train_rows": 60000, "test_rows": 10000, "data_name": "made up"}
    records.write_settings(folder, records.describe_experiment(experiment) | rows | {"changes": changes})
    loss = 0.1 + np.exp(-np.arange(STEPS) / 5) if loss is None else loss
    probe = None if experiment.probe is None else np.sin(experiment.probe)
    for made in runs:
        records.add(folder, made, thinned(loss, 1 / (1 + loss), probe) if made.status == OK else None)
    return records.load(folder)
