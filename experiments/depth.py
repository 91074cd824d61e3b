"""Li and Singh (2017), study 2: networks of 2, 3 and 4 layers."""

from experiments.harness.cli import main
from experiments.harness.definition import Experiment, Variant
from experiments.harness.records import Records
from experiments.report.claims import judge_increasing, judge_similar_accuracy
from experiments.studies import classifier, mnist_pixels
from ournet import SGD, CrossEntropy

HIDDEN_WIDTHS = {"2 layers": (128,), "3 layers": (128, 64), "4 layers": (128, 64, 32)}


def verdict(records: Records) -> list[str]:
    shallow_to_deep = list(HIDDEN_WIDTHS)
    return [
        judge_similar_accuracy(records, "all depths give a similar result", shallow_to_deep),
        judge_increasing(records, "deeper networks need more steps", "steps_to_target", shallow_to_deep),
    ]


EXPERIMENT = Experiment(
    name="depth",
    title="Depth: 2, 3 and 4 layers",
    description="Li and Singh (2017) find that all three do alike on MNIST, and deeper ones need more steps.",
    data=mnist_pixels,
    variants=tuple(
        Variant(name, classifier(widths), CrossEntropy(), SGD(0.5), batch_size=500, steps=1200)
        for name, widths in HIDDEN_WIDTHS.items()
    ),
    target_loss=0.15,
    verdict=verdict,
)

if __name__ == "__main__":
    raise SystemExit(main(EXPERIMENT))
