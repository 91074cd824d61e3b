"""The look that all figures share, and their files: small, reproducible and sized for a printed page."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from PIL import Image

from experiments.contenders import CONTENDERS
from ournet.saving.files import atomic_write

PAGE_WIDTH_INCHES = 6.5
PNG_DPI = 200
PNG_COLOURS = 256  # a palette makes the file less than half as large
MARKERS_PER_CURVE = 5
PANELS_PER_ROW = 3

# Okabe and Ito's colour-blind safe set without its yellow, which is faint on white; then five of Paul Tol's.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"),
    *("#332288", "#882255", "#999933", "#44AA99", "#AA4499"),
)
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "*", "h")
# Only the first is solid, so that a later curve never hides an earlier one entirely.
DASHES = ((), (5, 3), (6, 2, 1, 2), (2, 1.5), (3, 4), (8, 5), (4, 2, 1, 2, 1, 2), (9, 2), (1, 1), (4, 4))

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a name with $ in it stays text
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#E4E4E4",
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}


@dataclass(frozen=True)
class Chart:
    """A figure that is yet to be drawn. `name` is the files' stem, and `height` is in inches."""

    name: str
    caption: str
    draw: Callable[[Figure], None]
    height: float = 3.4


def line_style(index: int, count: int) -> dict[str, Any]:
    """Arguments of `plot` for curve `index` of `count`.

    Equal networks give curves that lie on one another, so each has its markers at other places.
    """
    spacing = 1 / MARKERS_PER_CURVE
    return {
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": (0, DASHES[index % len(DASHES)]),
        "linewidth": 1.1,
        "marker": MARKERS[index % len(MARKERS)],
        "markersize": 5.5,
        "markeredgecolor": "white",
        "markeredgewidth": 0.3,
        "markevery": (spacing * (index + 0.5) / count, spacing),
    }


def contender_style(name: str, shown: Sequence[str]) -> dict[str, Any]:
    """A built-in contender looks the same in every figure, whoever else is `shown`."""
    everyone = list(dict.fromkeys([*CONTENDERS, *shown]))
    places = line_style(shown.index(name), len(shown))["markevery"]
    return line_style(everyone.index(name), len(everyone)) | {"markevery": places, "label": name}


def logarithmic(axis: Axis) -> None:
    """Give `axes.xaxis` or `axes.yaxis` a log scale with plain-text labels. Call it after plotting."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
    low, high = sorted(axis.get_view_interval())
    decades = np.log10(high / low)
    multiples = (1.0,) if decades > 3 else (1.0, 2.0, 5.0) if decades > 0.9 else tuple(np.arange(1.0, 10))
    axis.set_major_locator(LogLocator(subs=multiples))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))


def panels(figure: Figure, titles: Sequence[str]) -> dict[str, Axes]:
    """A grid with a common y scale, by title. `panels_height` is the room that it needs."""
    rows = -(-len(titles) // PANELS_PER_ROW)
    grid = figure.subplots(rows, -(-len(titles) // rows), sharey=True, squeeze=False)
    for axes, title in itertools.zip_longest(grid.flat, titles):
        axes.remove() if title is None else axes.set_title(title)
    return dict(zip(titles, grid.flat, strict=False))


def panels_height(count: int) -> float:
    return 1.2 + 2.1 * -(-count // PANELS_PER_ROW)


def legend_below(figure: Figure, handles: Sequence[Artist] | None = None) -> None:
    """One legend for all panels, naming each label once."""
    lines = handles or [line for axes in figure.axes for line in axes.lines]
    named = {str(line.get_label()): line for line in lines if not str(line.get_label()).startswith("_child")}
    longest = max(map(len, named), default=0)
    columns = max(1, min(len(named), 96 // (longest + 8)))
    # matplotlib hides a label that starts with an underscore, unless it is set afterwards.
    legend = figure.legend([*named.values()], ["-"] * len(named), loc="outside lower center", ncols=columns)
    for text, label in zip(legend.get_texts(), named, strict=True):
        text.set_text(label)


def averaged(steps: np.ndarray, values: np.ndarray, points: int = 100) -> tuple[np.ndarray, np.ndarray]:
    """At most `points` points, each the mean of a stretch of consecutive ones."""
    stretches = min(len(values), points)
    starts = np.arange(stretches) * len(values) // max(stretches, 1)
    lengths = np.diff(starts, append=len(values))
    return np.add.reduceat(steps, starts) / lengths, np.add.reduceat(values, starts) / lengths


def write_chart(chart: Chart, folder: Path, stamp: str = "") -> None:
    """Write NAME.png and NAME.pdf. A `stamp` marks a figure that is not of the experiment as defined."""
    with matplotlib.style.context(["default", STYLE]):
        figure = Figure(figsize=(PAGE_WIDTH_INCHES, chart.height), dpi=PNG_DPI, layout="constrained")
        canvas = FigureCanvasAgg(figure)
        chart.draw(figure)
        if stamp:
            figure.suptitle(stamp, fontsize=8, color=COLOURS[1], wrap=True)
        canvas.draw()
        figure.set_layout_engine("none")  # the PDF keeps this layout, which is slow to compute
        picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        with atomic_write(folder / f"{chart.name}.png") as temporary:
            palette = picture.quantize(PNG_COLOURS, Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE)
            palette.save(temporary, "png", dpi=(PNG_DPI, PNG_DPI))
        with atomic_write(folder / f"{chart.name}.pdf") as temporary:
            figure.savefig(temporary, format="pdf", metadata={"CreationDate": None})
