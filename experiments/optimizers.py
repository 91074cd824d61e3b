"""Optimizers, decaying rates and penalties side by side: the plans of Li and Singh (2017)."""

from typing import Any

from experiments.harness.cli import main
from experiments.harness.definition import Experiment, Variant
from experiments.harness.records import Records
from experiments.report.chart import Chart
from experiments.report.claims import medians
from experiments.report.curves import study_loss_chart
from experiments.report.measures import contenders, median, select
from experiments.studies import classifier, mnist_pixels
from ournet import L1, L2, SGD, Adagrad, Adam, AdamW, CosineDecay, CrossEntropy, ExponentialDecay, RMSprop

BATCH_SIZE, STEPS = 100, 600  # one pass over MNIST


def variant(name: str, optimizer: Any, penalty: Any = None) -> Variant:
    layers = classifier((64,), kernel_regularizer=penalty)
    return Variant(name, layers, CrossEntropy(), optimizer, BATCH_SIZE, STEPS, shuffle=True)


PLAIN = variant("SGD", SGD(0.3))
OPTIMIZERS = (
    variant("momentum", SGD(0.1, momentum=0.9)),
    variant("Nesterov", SGD(0.1, momentum=0.9, nesterov=True)),
    variant("Adagrad", Adagrad(0.2)),
    variant("RMSprop", RMSprop(0.003)),
    variant("Adam", Adam(0.003)),
    variant("AdamW", AdamW(0.003, weight_decay=0.1)),
)
DECAYS = (
    variant("SGD, exponential", SGD(ExponentialDecay(0.6, STEPS, 0.1))),
    variant("SGD, cosine", SGD(CosineDecay(0.6, STEPS))),
)
PENALTIES = (
    variant("SGD, L1", PLAIN.optimizer, L1(3e-5)),
    variant("SGD, L2", PLAIN.optimizer, L2(3e-4)),
)


def figures(records: Records) -> list[Chart]:
    groups = [
        ("optimizers", OPTIMIZERS, "Optimizers. "),
        ("decay", DECAYS, "Decaying rates, which start at twice the constant one. "),
        ("penalties", PENALTIES, "Penalties, which are a part of the loss. "),
    ]
    return [
        study_loss_chart(records, [member.name for member in (PLAIN, *group)], name, prefix)
        for name, group, prefix in groups
    ]


def verdict(records: Records) -> list[str]:
    finished = records.finished
    shown = contenders(finished)[0]
    ranked = sorted(
        finished.variant.unique(), key=lambda name: -median(select(finished, name, shown), "test_accuracy")
    )
    return [f"From best to worst, at rates that were not tuned. {medians(records, 'test_accuracy', ranked)}"]


EXPERIMENT = Experiment(
    name="optimizers",
    title="Optimizers, decay and penalties",
    description="A 784-64-10 network makes one pass over MNIST with each optimizer, schedule and penalty.",
    data=mnist_pixels,
    variants=(PLAIN, *OPTIMIZERS, *DECAYS, *PENALTIES),
    quick_contenders=("ournet",),  # starting Keras once for each variant would not be quick
    target_loss=0.3,
    figures=figures,
    verdict=verdict,
)

if __name__ == "__main__":
    raise SystemExit(main(EXPERIMENT))
