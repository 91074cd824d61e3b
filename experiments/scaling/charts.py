"""The figures: time along each sweep, and the lead over the fastest peer on every case."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from experiments.contenders import CONTENDERS
from experiments.report.chart import COLOURS, Chart, contender_style, legend_below, logarithmic
from experiments.scaling.results import Result
from experiments.scaling.suites import BASE, SWEEPS, along

AXIS_LABELS = {"width": "Units in each hidden layer", "depth": "Hidden layers", "batch": "Rows in a batch"}
MICROSECONDS = 1e6
WON, LOST, LOST_BAND = COLOURS[0], COLOURS[1], "#FBE6D6"
INCHES_PER_CASE = 0.17


def charts(results: Sequence[Result], sgemm_gflops: float, sgemm_label: str) -> list[Chart]:
    found = []
    timed = {result.case: result for result in results if result.rounds}
    for size, values in SWEEPS.items():
        points = {value: timed[along(size, value)] for value in values if along(size, value) in timed}
        if len(points) > 1:
            others = " and ".join(f"{other} {getattr(BASE, other)}" for other in SWEEPS if other != size)
            caption = (
                f"Median time per step against {size}, at {others}. The grey line is the step's matrix "
                "arithmetic at the best rate that the contenders' libraries reach on large products (sgemm)."
            )
            draw = partial(_draw_sweep, size, points, sgemm_gflops, sgemm_label)
            found.append(Chart(size, caption, draw, height=4))
    if compared := [result for result in results if result.lead]:
        caption = (
            "ournet's speed over the fastest peer of each case: the median, and the range of the rounds."
        )
        found.append(
            Chart("lead", caption, partial(_draw_leads, compared), 1.2 + INCHES_PER_CASE * len(compared))
        )
    return found


def _draw_sweep(
    size: str, points: dict[int, Result], sgemm_gflops: float, sgemm_label: str, figure: Figure
) -> None:
    axes = figure.subplots()
    for name in CONTENDERS:
        times = {value: point.seconds(name) for value, point in points.items() if name in point.rounds}
        if times:
            style: dict[str, Any] = contender_style(name, [name]) | {"markevery": 1}
            if any(point.subject == name for point in points.values()):
                style |= {"linewidth": 2.2, "linestyle": "-", "markersize": 6.5, "zorder": 3}
            axes.plot(list(times), [MICROSECONDS * seconds for seconds in times.values()], **style)
    limit = [MICROSECONDS * point.case.operations / (1e9 * sgemm_gflops) for point in points.values()]
    axes.plot(list(points), limit, color="#B5B5B5", linewidth=3.5, zorder=1, label=sgemm_label)
    axes.set(xscale="log", yscale="log", xlabel=AXIS_LABELS[size], ylabel="Time per step (µs)")
    lost = [value for value, point in points.items() if point.lead and point.lead < 1]
    for value in lost:
        axes.axvline(value, color=LOST_BAND, linewidth=18, zorder=0)
    logarithmic(axes.xaxis)
    logarithmic(axes.yaxis)
    axes.set_xticks(list(points))
    legend_below(figure, [*axes.lines, *[Patch(color=LOST_BAND, label="a peer is faster")] * bool(lost)])


def _draw_leads(results: Sequence[Result], figure: Figure) -> None:
    axes = figure.subplots()
    ranked = sorted(results, key=lambda result: result.lead or 0)
    for place, result in enumerate(ranked):
        ratios, lead = result.ratios(result.fastest_peer), result.lead or 0
        colour, marker = (WON, "o") if lead >= 1 else (LOST, "X")
        axes.plot([min(ratios), max(ratios)], [place, place], color=colour, linewidth=1)
        axes.plot(lead, place, color=colour, marker=marker, markersize=5)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="Times as fast as the fastest peer", ylim=(-0.7, len(ranked) - 0.3))
    logarithmic(axes.xaxis)
    axes.set_yticks(range(len(ranked)), [result.case.name for result in ranked], fontsize=7)
    peers = axes.secondary_yaxis("right")
    peers.set_ticks(range(len(ranked)), [str(result.fastest_peer) for result in ranked], fontsize=7)
