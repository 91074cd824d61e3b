"""Li and Singh (2017), study 4: the 3-layer network on notMNIST's letters."""

import numpy as np
import pandas as pd

from experiments.datasets import load_notmnist
from experiments.harness.cli import main
from experiments.harness.definition import Experiment, Stored, Variant
from experiments.harness.records import Records
from experiments.report.claims import judge, medians
from experiments.studies import THREE_LAYERS, classifier
from ournet import SGD, CrossEntropy

NETWORK = "3-layer ReLU"
STRETCHES = 10
SETTLED = 0.02


def has_settled(loss: np.ndarray) -> bool:
    """Whether the mean loss moved by under SETTLED of its whole fall between the last two stretches."""
    if len(loss) < STRETCHES:
        return False
    before, last = (stretch.mean() for stretch in np.array_split(loss, STRETCHES)[-2:])
    return bool(abs(before - last) < SETTLED * (loss[0] - last))


def verdict(records: Records) -> list[str]:
    def converges(runs: pd.DataFrame) -> bool:
        run = runs.iloc[0]
        loss = records.curves(NETWORK, run.contender, run.seed).loss
        return pd.notna(run.steps_to_target) and has_settled(loss)

    evidence = " ".join(
        medians(records, column, [NETWORK]) for column in ("steps_to_target", "test_accuracy")
    )
    rule = f"Converged means on target, with under {SETTLED:.0%} of the loss's fall in the last tenth."
    return [judge(records, "training converges on notMNIST", converges, [NETWORK], f"{evidence} {rule}")]


EXPERIMENT = Experiment(
    name="notmnist",
    title="The 3-layer network on notMNIST",
    description="Li and Singh (2017) find that their network also converges on the letters A to J.",
    data=Stored(load_notmnist, {"scaling": "divide255"}),
    variants=(Variant(NETWORK, classifier(THREE_LAYERS), CrossEntropy(), SGD(0.1), 200, steps=1200),),
    target_loss=0.35,
    verdict=verdict,
)

if __name__ == "__main__":
    raise SystemExit(main(EXPERIMENT))
