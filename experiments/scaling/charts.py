"""The figures: time along each sweep, and the lead over the fastest peer on every case."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from experiments.contenders import CONTENDERS
from experiments.report.chart import COLOURS, Chart, contender_style, legend_below, logarithmic
from experiments.scaling.suites import BASE, FIXED, SWEEPS

AXIS_LABELS = {"width": "Units in each hidden layer", "depth": "Hidden layers", "batch": "Rows in a batch"}
MICROSECONDS = 1e6
WON, LOST, LOST_BAND = COLOURS[0], COLOURS[1], "#FBE6D6"
INCHES_PER_CASE = 0.17


def charts(runs: pd.DataFrame, cases: pd.DataFrame, sgemm_label: str) -> list[Chart]:
    found, runs = [], runs.dropna(subset="seconds")
    for size in SWEEPS:
        own = runs[runs.variant.isin([case.name for case in FIXED[size]])]
        if own.variant.nunique() > 1:
            others = " and ".join(f"{other} {getattr(BASE, other)}" for other in SWEEPS if other != size)
            caption = (
                f"Median time per step against {size}, at {others}. The grey line is the step's matrix "
                "arithmetic at the best rate that the contenders' libraries reach on large products (sgemm)."
            )
            points = cases[cases.variant.isin(own.variant)].sort_values(size)
            found.append(Chart(size, caption, partial(_draw_sweep, size, own, points, sgemm_label), height=4))
    if len(ranked := cases.dropna(subset="lead").sort_values("lead")):
        caption = "ournet's speed over each case's fastest peer: the median, and the range of the rounds."
        found.append(
            Chart("lead", caption, partial(_draw_leads, ranked), 1.2 + INCHES_PER_CASE * len(ranked))
        )
    return found


def _draw_sweep(size: str, runs: pd.DataFrame, cases: pd.DataFrame, sgemm_label: str, figure: Figure) -> None:
    axes = figure.subplots()
    for name in (name for name in CONTENDERS if name in set(runs.contender)):
        style: dict[str, Any] = contender_style(name, [name]) | {"markevery": 1}
        if name in set(cases.subject):
            style |= {"linewidth": 2.2, "linestyle": "-", "markersize": 6.5, "zorder": 3}
        axes.plot(MICROSECONDS * runs[runs.contender == name].groupby(size).seconds.median(), **style)
    axes.plot(cases[size], MICROSECONDS * cases.limit, "#B5B5B5", linewidth=3.5, zorder=1, label=sgemm_label)
    axes.set(xscale="log", yscale="log", xlabel=AXIS_LABELS[size], ylabel="Time per step (µs)")
    for value in (lost := list(cases[size][cases.lead < 1])):
        axes.axvline(value, color=LOST_BAND, linewidth=18, zorder=0)
    logarithmic(axes.xaxis)
    logarithmic(axes.yaxis)
    axes.set_xticks(cases[size])
    legend_below(figure, [*axes.lines, *[Patch(color=LOST_BAND, label="a peer is faster")] * bool(lost)])


def _draw_leads(cases: pd.DataFrame, figure: Figure) -> None:
    axes, places, won = figure.subplots(), np.arange(len(cases)), (cases.lead >= 1).to_numpy()
    for own, colour, marker in (won, WON, "o"), (~won, LOST, "X"):
        axes.hlines(places[own], cases.low[own], cases.high[own], colour, linewidth=1)
        axes.plot(cases.lead[own], places[own], marker, color=colour, markersize=5)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="Times as fast as the fastest peer", ylim=(-0.7, len(cases) - 0.3))
    logarithmic(axes.xaxis)
    axes.set_yticks(places, cases.variant, fontsize=7)
    axes.secondary_yaxis("right").set_ticks(places, cases.peer, fontsize=7)
