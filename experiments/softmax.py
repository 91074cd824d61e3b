"""Li and Singh (2017), study 1: softmax regression against a 3-layer network, and their two stabilisers."""

from typing import Any

from experiments.harness.cli import main
from experiments.harness.definition import Experiment, Variant
from experiments.harness.records import Records
from experiments.report.claims import judge_increasing, medians
from experiments.studies import THREE_LAYERS, classifier, mnist_pixels
from ournet import SGD, CrossEntropy, ReLU, Rescaling, Sigmoid, UnitNormalization

REGRESSION, NETWORK = "softmax regression", "3-layer ReLU"
STABILISED = ("stabilised ReLU", "stabilised sigmoid")
BATCH_SIZE, STEPS = 500, 1800


def stabilised(name: str, activation: Any, rate: float) -> Variant:
    layers = classifier(THREE_LAYERS, (activation, UnitNormalization(), Rescaling(10.0)))
    return Variant(name, layers, CrossEntropy(), SGD(rate, normalize_columns=True), BATCH_SIZE, STEPS)


def verdict(records: Records) -> list[str]:
    return [
        judge_increasing(records, "the network fits better", "test_accuracy", [REGRESSION, NETWORK]),
        judge_increasing(
            records, "the network fits in fewer steps", "steps_to_target", [NETWORK, REGRESSION]
        ),
        judge_increasing(
            records, "the network fits in less time", "seconds_to_target", [NETWORK, REGRESSION]
        ),
        f"Without and with the stabilisers. {medians(records, 'test_accuracy', [NETWORK, *STABILISED])}",
    ]


EXPERIMENT = Experiment(
    name="softmax",
    title="Softmax regression against a 3-layer network",
    description="Li and Singh (2017) find that a 3-layer ReLU network fits MNIST better and faster than "
    "softmax regression. The stabilised variants add unit-norm gradient columns and normalised outputs.",
    data=mnist_pixels,
    variants=(
        Variant(REGRESSION, classifier(()), CrossEntropy(), SGD(0.5), BATCH_SIZE, STEPS),
        Variant(NETWORK, classifier(THREE_LAYERS), CrossEntropy(), SGD(0.5), BATCH_SIZE, STEPS),
        stabilised(STABILISED[0], ReLU(), rate=0.02),
        stabilised(STABILISED[1], Sigmoid(), rate=0.04),
    ),
    target_loss=0.35,
    verdict=verdict,
)

if __name__ == "__main__":
    raise SystemExit(main(EXPERIMENT))
