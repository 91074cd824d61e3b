"""How well a model has learnt a user's data: against a constant guess, class by class, and over time."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from experiments.harness.records import Records
from experiments.report import chart, measures
from experiments.report.chart import Chart, legend_below, line_style
from experiments.report.curves import shown_seed, stored_curves
from experiments.report.measures import MEASURES, median, select, significant
from experiments.report.summary import ranked, subject
from experiments.report.table import Table

NO_BETTER = 0.99  # of the constant guess's error
OVERFITTED = 1.1  # times the lowest test loss
ASTRAY = 2  # times the test loss of a built-in contender


def learning_warnings(records: Records) -> Iterator[str]:
    """Models that have learnt nothing, and users' networks that end far from the built-in ones."""
    guess = records.settings.get("baseline", {})
    column = "test_rmse" if "test_rmse" in guess else "test_accuracy"
    for variant in measures.variants(records):
        runs = select(records.finished, variant)
        own = {name: select(runs, variant, name) for name in measures.contenders(runs)}
        where = f" ({variant})" * (len(records.experiment.variants) > 1)
        scores = {name: median(own[name], column) for name in own if guess}
        if failed := [name for name, score in scores.items() if not _beats(score, guess[column], column)]:
            label, text = MEASURES[column].label, MEASURES[column].format
            yield (
                f"{', '.join(failed)}{where}: no better than “{guess['label']}”. "
                f"{label}: {text(scores[failed[0]])} against {text(guess[column])}."
            )
        losses = {name: median(own[name], "test_loss") for name in own}
        trusted = next((name for name in own if not name.endswith(".py")), None)
        for name in own:
            if trusted and name.endswith(".py") and not losses[name] <= ASTRAY * losses[trusted]:
                yield (
                    f"{name}{where} ends at a test loss of {significant(losses[name])}, and {trusted} at "
                    f"{significant(losses[trusted])}: run python -m experiments.check {name}"
                )


def _beats(score: float, guess: float, column: str) -> bool:
    return score < NO_BETTER * guess if column == "test_rmse" else round(score - guess, 6) > 0


def confusion_tables(records: Records) -> Iterator[Table]:
    who = subject(records)
    best = next(iter(ranked(records, who)[1]))
    if (curves := stored_curves(records, best, who)) and curves.confusion is not None:
        names = records.settings["class_names"]
        rows = [[name, *map(str, counts)] for name, counts in zip(names, curves.confusion, strict=True)]
        note = f"{who}, “{best}”, seed {shown_seed(records)}."
        yield Table("confusion", "Test rows by predicted class", ["True class", *names], rows, [note])


def overfitting(records: Records) -> Iterator[str]:
    for variant, points in records.validation().items():
        (step, training, lowest), (_, last_training, last) = points[points[:, 2].argmin()], points[-1]
        if last > OVERFITTED * lowest and last_training < training:
            yield (
                f"“{variant}” overfits: its test loss is lowest at step {step:,.0f} ({significant(lowest)}), "
                f"and ends at {significant(last)}."
            )


def validation_charts(records: Records) -> list[Chart]:
    curves = records.validation()

    def draw(figure: Figure) -> None:
        for variant, axes in chart.panels(figure, list(curves)).items():
            steps, *losses = curves[variant].T
            for index, label in enumerate(["training rows", "test rows"]):
                style = line_style(index, 2)
                style["markevery"] = [losses[index].argmin()]
                axes.plot(steps, losses[index], label=label, **style)
            axes.set_xlabel("Step")
        low, high = np.percentile(np.vstack(list(curves.values()))[:, 1:], [0, 100])
        if 0 < 5 * low < high:
            chart.logarithmic(axes.yaxis)
        figure.supylabel("Loss", size="medium")
        legend_below(figure)

    caption = "Validation curves (ournet, seed 0), marked at their lowest. A rising test loss is overfitting."
    return [Chart("validation", caption, draw, chart.panels_height(len(curves)))] if curves else []
