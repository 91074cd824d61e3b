"""The figures that any experiment can have: its training curves and its training times."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.harness.records import Curves, Records
from experiments.report import chart, measures
from experiments.report.chart import COLOURS, Chart, averaged, contender_style, legend_below, line_style

STUDY_POINTS = 30  # with more, the noise of the batches hides the gaps between variants


def shown_seed(records: Records) -> int:
    """Curves are of one seed, so that they are of the same work: the lowest with the most finished runs."""
    return int(records.finished.groupby("seed").size().idxmax())


def stored_curves(records: Records, variant: str, contender: str) -> Curves | None:
    seed = shown_seed(records)
    has_run = seed in set(measures.select(records.finished, variant, contender).seed)
    return records.curves(variant, contender, seed) if has_run else None


def contender_curves(records: Records) -> list[tuple[Curves, dict[str, Any]]]:
    """For an experiment with one model: each contender's curves, and its arguments of `plot`."""
    names, variant = measures.contenders(records.finished), measures.variants(records)[0]
    stored = {name: stored_curves(records, variant, name) for name in names}
    return [(curves, contender_style(name, names)) for name, curves in stored.items() if curves]


def _finish_loss_axes(axes: Axes, records: Records) -> None:
    if (target := records.experiment.target_loss) is not None:
        axes.axhline(target, color="#666666", linewidth=0.7, dashes=(1, 2), label=f"target loss, {target:g}")
    if any((line.get_ydata(orig=False) > 0).any() for line in axes.lines):  # type: ignore[operator,union-attr]
        chart.logarithmic(axes.yaxis)
    axes.set(xlabel="Step", ylabel="Batch loss")


def _caption(records: Records, what: str = "loss") -> str:
    return f"Batch {what} during training (seed {shown_seed(records)}), averaged over neighbouring steps."


def loss_chart(records: Records, name: str = "loss", prefix: str = "") -> Chart:
    """One model: a curve per contender, over the first contender's unaveraged losses."""

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        runs = contender_curves(records)
        first, style = runs[0]
        axes.plot(first.step, first.loss, "#CCCCCC", linewidth=0.4, label=f"{style['label']}, single steps")
        for curves, style in runs:
            axes.plot(*averaged(curves.step, curves.loss), **style)
        _finish_loss_axes(axes, records)
        legend_below(figure)

    return Chart(name, prefix + _caption(records), draw)


def study_loss_chart(
    records: Records, variants: Sequence[str], name: str = "loss", prefix: str = ""
) -> Chart:
    """Several variants: a curve for each, in one panel per contender."""
    contenders = measures.contenders(records.finished)

    def draw(figure: Figure) -> None:
        for contender, axes in chart.panels(figure, contenders).items():
            for index, variant in enumerate(variants):
                if curves := stored_curves(records, variant, contender):
                    style = line_style(index, len(variants))
                    axes.plot(*averaged(curves.step, curves.loss, STUDY_POINTS), label=variant, **style)
        for axes in figure.axes:
            _finish_loss_axes(axes, records)
            axes.set_ylabel("")
        figure.supylabel("Batch loss", size="medium")
        legend_below(figure)

    return Chart(name, prefix + _caption(records), draw, chart.panels_height(len(contenders)))


def has_accuracy(records: Records) -> bool:
    return any(curves.accuracy is not None for curves, _ in contender_curves(records))


def _draw_accuracy(records: Records, figure: Figure) -> None:
    axes = figure.subplots()
    for curves, style in contender_curves(records):
        if curves.accuracy is not None:
            axes.plot(*averaged(curves.step, 100 * curves.accuracy), **style)
    axes.set(xlabel="Step", ylabel="Batch accuracy (%)")
    legend_below(figure)


def time_chart(records: Records) -> Chart:
    names = measures.contenders(records.finished)

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for row, name in enumerate(names):
            runs = records.finished[records.finished.contender == name]
            seconds, compiling = (measures.median(runs, key) for key in ("train_seconds", "compile_seconds"))
            median = axes.barh(row, seconds, 0.62, color=COLOURS[5])
            share = axes.barh(row, compiling, 0.62, color=COLOURS[0])
            (dots,) = axes.plot(runs.train_seconds, [row] * len(runs), "k|", markersize=6, label="each seed")
            end = (runs.train_seconds.max(), row)
            label = f"{measures.significant(seconds)} s"
            axes.annotate(label, end, xytext=(5, 0), textcoords="offset points", va="center")
        median[0].set_label("median")
        share[0].set_label("of which compiling")
        axes.set_yticks(range(len(names)), names)
        axes.invert_yaxis()
        axes.yaxis.grid(False)
        axes.set(xlabel="Training time (s)", xlim=(0, 1.12 * records.finished.train_seconds.max()))
        legend_below(figure, [median[0], share[0], dots])

    return Chart("training_time", "Training time; shorter is better.", draw, height=1 + 0.25 * len(names))


def usual_charts(records: Records) -> list[Chart]:
    """What an experiment gets if its definition has no `figures`."""
    variants = measures.variants(records)
    if len(variants) > 1:
        return [study_loss_chart(records, variants)]
    accuracy = Chart("accuracy", _caption(records, "accuracy"), partial(_draw_accuracy, records))
    return [loss_chart(records), *[accuracy] * has_accuracy(records), time_chart(records)]
