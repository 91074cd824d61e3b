"""Stepanovsky (2021), Table 4 and Figures 2 and 5: classify MNIST's digits."""

import math
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from experiments.datasets import load_mnist
from experiments.datasets.scaling import scale_in_place
from experiments.harness import statistics
from experiments.harness.cli import main
from experiments.harness.definition import Experiment, Published, Stored, Variant
from experiments.harness.records import Records
from experiments.report.chart import Chart, legend_below
from experiments.report.comparisons import speed_phrase
from experiments.report.curves import contender_curves, has_accuracy, shown_seed, time_chart
from experiments.report.measures import by_seed, counted
from ournet import SGD, CrossEntropy, Dense, ReLU, Softmax

BATCH_SIZE = 2000
LAYERS = (Dense(196), ReLU(), Dense(98), ReLU(), Dense(49), ReLU(), Dense(10), Softmax())
MOSAIC_ROWS, MOSAIC_COLUMNS, SIDE = 10, 20, 28
ZOOMED_PASSES = 4


def mosaic(images: np.ndarray) -> np.ndarray:
    tiles = images.reshape(MOSAIC_ROWS, MOSAIC_COLUMNS, SIDE, SIDE)
    return tiles.swapaxes(1, 2).reshape(MOSAIC_ROWS * SIDE, MOSAIC_COLUMNS * SIDE)


def draw_digits(figure: Figure) -> None:
    training = load_mnist(scaling="raw").x_train
    raw = training[: MOSAIC_ROWS * MOSAIC_COLUMNS].copy()
    normalised = raw.copy()
    scale_in_place(training, normalised, "standard")
    panels = [("Original", raw, (0, 255), "neither"), ("Normalised", normalised, (-1.5, 3), "max")]
    for axes, (title, images, (low, high), extend) in zip(figure.subplots(1, 2), panels, strict=True):
        picture = axes.imshow(mosaic(images), cmap="gray", vmin=low, vmax=high, interpolation="none")
        axes.set_title(title)
        axes.set_axis_off()
        figure.colorbar(picture, ax=axes, location="bottom", shrink=0.6, aspect=30, extend=extend)


def draw_accuracy(records: Records, figure: Figure) -> None:
    period = math.ceil(records.settings["train_rows"] / BATCH_SIZE)
    last = records.experiment.variants[0].steps
    first = max(0, last - ZOOMED_PASSES * period)
    whole, zoomed = figure.subplots(2)
    for curves, style in contender_curves(records):
        if curves.accuracy is not None:
            late = curves.step > first
            whole.plot(curves.step, 100 * curves.accuracy, **style | {"linewidth": 0.7})
            zoomed.plot(curves.step[late], 100 * curves.accuracy[late], **style)
    whole.set(title="All steps", ylabel="Batch accuracy (%)")
    zoomed.set(xlabel="Step", ylabel="Batch accuracy (%)")
    zoomed.set_title(f"The last {counted(last - first, 'step')}: the batches repeat every {period}")
    zoomed.set_xticks(range(math.ceil(first / period) * period, last + 1, period))
    zoomed.xaxis.grid(color="#999999")
    legend_below(figure)


def figures(records: Records) -> list[Chart]:
    digits = "Figure 2. MNIST's first 200 training images, and the same with each pixel standardised."
    accuracy = f"Figure 5. Batch accuracy (seed {shown_seed(records)}) of each contender that reports it."
    return [
        *[Chart("figure5", accuracy, partial(draw_accuracy, records), height=4.8)] * has_accuracy(records),
        Chart("figure2", digits, draw_digits, height=2.4),
        time_chart(records),
    ]


def verdict(records: Records) -> list[str]:
    """The report finds that combining softmax with the loss saves time."""
    times = (by_seed(records.finished, name, "train_seconds") for name in ("numpy", "numpy-separate"))
    speed = statistics.speedup(*times)
    if speed is None:
        return []
    return [
        f"With softmax and loss combined, the NumPy engine is {speed_phrase(speed, 'with them separate')}."
    ]


def published(label: str, seconds: float, train: float, test: float) -> Published:
    return Published(label, {"train_seconds": seconds, "train_accuracy": train, "test_accuracy": test})


EXPERIMENT = Experiment(
    name="mnist",
    title="Table 4: classification of MNIST",
    description="Stepanovsky's (2021) second experiment: four dense layers learn digits by plain SGD.",
    data=Stored(load_mnist, {"scaling": "standard"}),
    variants=(Variant("digits", LAYERS, CrossEntropy(), SGD(0.1), BATCH_SIZE, steps=1000),),
    contenders=("numpy", "numpy-separate", "native", "keras", "keras-tuned"),
    quick_steps=60,
    target_loss=0.1,
    published=(
        published("2021 combined", 65, 0.977, 0.963),
        published("2021 separate", 84, 0.978, 0.963),
        published("2021 Keras", 20, 0.986, 0.965),
    ),
    margins={"test_accuracy": 0.002},  # the published gap between the two implementations
    figures=figures,
    verdict=verdict,
)

if __name__ == "__main__":
    raise SystemExit(main(EXPERIMENT))
