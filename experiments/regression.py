"""Stepanovsky (2021), Table 3 and Figures 3 and 4: fit sin x."""

from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from experiments.datasets import SINE_RANGE, Dataset, load_sine
from experiments.harness.cli import main
from experiments.harness.definition import Experiment, Published, Variant
from experiments.harness.records import Records
from experiments.report.chart import Chart, legend_below
from experiments.report.curves import contender_curves, loss_chart, shown_seed, time_chart
from ournet import SGD, Dense, MeanSquaredError, ReLU, Sigmoid

BATCH_SIZE, STEPS = 100, 100_000
LAYERS = (Dense(10), ReLU(), Dense(100), ReLU(), Dense(100), ReLU(), Dense(10), Sigmoid(), Dense(1))


def fresh_samples(seed: int, steps: int, folder: Path | None) -> Dataset:
    """The samples are drawn, so `--data` (which `python -m experiments` passes to all) has no part here."""
    return load_sine(seed, steps * BATCH_SIZE)


def draw_fits(records: Records, figure: Figure) -> None:
    x = np.ravel(records.experiment.probe)  # type: ignore[arg-type]
    axes = figure.subplots()
    training_range = axes.axvspan(*SINE_RANGE, color="#F1F1F1", zorder=0, label="training range")
    axes.plot(x, np.sin(x), color="#B5B5B5", linewidth=4, label="sin x")
    for curves, style in contender_curves(records):
        if curves.probe is not None:
            axes.plot(x, curves.probe.ravel(), **style)
    if (steps := records.experiment.variants[0].steps) < STEPS:
        axes.set_title(f"Training was cut short at {steps:,} of {STEPS:,} steps, so the fit is unfinished")
    axes.set_xticks(np.pi * np.arange(-3, 4), ["−3π", "−2π", "−π", "0", "π", "2π", "3π"])
    axes.set(xlabel="x", ylabel="Network output", xlim=(x[0], x[-1]))
    legend_below(figure, [*axes.lines, training_range])


def figures(records: Records) -> list[Chart]:
    caption = f"Figure 3. The trained networks (seed {shown_seed(records)}) in and beyond the training range."
    return [
        Chart("figure3", caption, partial(draw_fits, records)),
        loss_chart(records, "figure4", "Figure 4. "),
        time_chart(records),
    ]


EXPERIMENT = Experiment(
    name="regression",
    title="Table 3: regression on sin x",
    description="Stepanovsky's (2021) first experiment: five dense layers fit sin x by plain SGD.",
    data=fresh_samples,
    variants=(Variant("sine", LAYERS, MeanSquaredError(), SGD(0.01), BATCH_SIZE, STEPS),),
    contenders=("numpy", "native", "keras", "keras-tuned"),
    quick_steps=2000,
    target_loss=1e-3,
    probe=np.linspace(-3 * np.pi, 3 * np.pi, 301).round(4)[:, None],
    published=(
        Published("2021 own code", {"train_seconds": 77, "test_loss": 3.2e-5}),
        Published("2021 Keras", {"train_seconds": 118, "test_loss": 1.6e-5}),
    ),
    margins={"test_loss": 1e-5},  # less than the published gap between the two implementations
    figures=figures,
)

if __name__ == "__main__":
    raise SystemExit(main(EXPERIMENT))
