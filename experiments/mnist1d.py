"""Greydanus and Kobak (2024): MNIST-1D tells apart model families that MNIST cannot."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import ournet as nn
from experiments.datasets import Dataset, load_mnist1d
from experiments.harness.cli import main
from experiments.harness.definition import Experiment, Published, Variant
from experiments.harness.records import Records
from experiments.report import measures
from experiments.report.chart import Chart, contender_style, legend_below
from experiments.report.curves import study_loss_chart

LENGTH, BATCH_SIZE, STEPS = 40, 100, 6000
CONVOLUTIONS = [(nn.ZeroPadding1D(1), nn.Conv1D(25, size, 2, activation="relu")) for size in (5, 3, 3)]
MODELS = {
    "logistic": (nn.Flatten(),),
    "mlp": (nn.Flatten(), nn.Dense(100, "relu"), nn.Residual([nn.Dense(100, "relu")])),
    "cnn": (*(layer for pair in CONVOLUTIONS for layer in pair), nn.Flatten()),
    "gru": (nn.Bidirectional(nn.GRU(6, return_sequences=True)), nn.Flatten()),
}
ORDER = np.random.default_rng(0).permutation(LENGTH).tolist()
INPUTS = {"": (), "-shuffled": (nn.Flatten(), nn.Columns(ORDER), nn.Reshape((LENGTH, 1)))}
VARIANTS = {
    name + suffix: (*first, *layers, nn.Dense(10, "softmax"))
    for suffix, first in INPUTS.items()
    for name, layers in MODELS.items()
}
PUBLISHED = dict(zip(VARIANTS, (0.32, 0.68, 0.94, 0.91, 0.32, 0.68, 0.56, 0.57), strict=True))


def signals(seed: int, steps: int, folder: Path | None) -> Dataset:
    return load_mnist1d(folder)


def draw_accuracy(records: Records, figure: Figure) -> None:
    axes, names = figure.subplots(), measures.contenders(records.finished)
    published = axes.barh(list(PUBLISHED), [100 * value for value in PUBLISHED.values()], color="#D5D5D5")
    published[0].set_label("published")
    for index, name in enumerate(names):
        runs = records.finished[records.finished.contender == name]
        rows = runs.variant.map(list(PUBLISHED).index) + 0.8 * ((index + 0.5) / len(names) - 0.5)
        style: dict[str, Any] = dict(contender_style(name, names), linestyle="", markevery=None)
        axes.plot(100 * runs.test_accuracy, rows, **style)
    axes.set(xlabel="Test accuracy (%)", xlim=(0, 100))
    axes.invert_yaxis()
    axes.yaxis.grid(False)
    legend_below(figure, [published[0], *axes.lines])


def figures(records: Records) -> list[Chart]:
    caption = "Test accuracy: a mark for each seed here, over a bar for the published value."
    return [Chart("accuracy", caption, partial(draw_accuracy, records)), study_loss_chart(records, [*MODELS])]


EXPERIMENT = Experiment(
    name="mnist1d",
    title="Four model families on MNIST-1D",
    description="Greydanus and Kobak's (2024) table. Shuffling the 40 inputs in one fixed way hurts only the "
    "models that use their order. How much depends on the permutation, and ours is not theirs.",
    data=signals,
    variants=tuple(
        Variant(name, layers, nn.CrossEntropy(), nn.Adam(0.01), BATCH_SIZE, STEPS)
        for name, layers in VARIANTS.items()
    ),
    quick_steps=200,
    quick_contenders=("ournet",),
    published=tuple(Published(name, {"test_accuracy": value}) for name, value in PUBLISHED.items()),
    margins={"test_accuracy": 0.02},  # rounding sets runs apart, and a test row is a tenth of a point
    figures=figures,
)

if __name__ == "__main__":
    raise SystemExit(main(EXPERIMENT))
