"""Li and Singh (2017), study 3: the full batch against mini-batches, on a 2-layer network."""

from dataclasses import replace
from pathlib import Path

from experiments.datasets import Dataset
from experiments.harness.cli import main
from experiments.harness.definition import Experiment, Variant
from experiments.harness.records import Records
from experiments.report.claims import judge_increasing, judge_similar_accuracy
from experiments.studies import classifier, mnist_pixels
from ournet import SGD, CrossEntropy

TRAIN_ROWS = 5000  # hundreds of full-batch steps on all 60,000 rows would take minutes
BATCH_SIZES = {"full batch": None, "batch 500": 500, "batch 100": 100, "batch 20": 20}


def first_rows(seed: int, steps: int, folder: Path | None) -> Dataset:
    data = mnist_pixels(seed, steps, folder)
    return replace(data, x_train=data.x_train[:TRAIN_ROWS], y_train=data.y_train[:TRAIN_ROWS])


def verdict(records: Records) -> list[str]:
    large_to_small = list(BATCH_SIZES)
    return [
        judge_similar_accuracy(records, "mini-batches work as well as the full batch", large_to_small),
        judge_increasing(records, "smaller batches need more steps", "steps_to_target", large_to_small),
    ]


EXPERIMENT = Experiment(
    name="batch_size",
    title="Batch size: the full batch against mini-batches",
    description="Li and Singh (2017) find that mini-batches do as well as the full batch, and that smaller "
    f"ones need more steps. The network trains on MNIST's first {TRAIN_ROWS:,} rows.",
    data=first_rows,
    variants=tuple(
        Variant(name, classifier((64,)), CrossEntropy(), SGD(0.3), size, steps=500)
        for name, size in BATCH_SIZES.items()
    ),
    target_loss=0.25,
    verdict=verdict,
)

if __name__ == "__main__":
    raise SystemExit(main(EXPERIMENT))
