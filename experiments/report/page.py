"""One HTML file with the findings, tables, figures, method and machine. It loads nothing else."""

import base64
from collections.abc import Mapping
from pathlib import Path

import jinja2

from experiments.harness import statistics
from experiments.report.section import FIGURES, Section
from experiments.report.table import write_text

PAGE_NAME = "report.html"


def write_page(sections: Mapping[Path, Section], path: Path, source: str) -> None:
    """`sections` is keyed by the folder that each has been written to."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("experiments.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pictures = [
        [(chart, _data_address(folder / FIGURES / f"{chart.name}.png")) for chart in section.charts]
        for folder, section in sections.items()
    ]
    machines: dict[tuple[tuple[str, str], ...], list[str]] = {}
    for section in sections.values():
        machines.setdefault(tuple(section.machine.items()), []).append(section.name)
    page = environment.get_template("page.html").render(
        sections=list(sections.values()),
        pictures=pictures,
        machines=machines,
        source=source,
        confidence=f"{statistics.CONFIDENCE:.0%}",
        unstable=f"{statistics.UNSTABLE_VARIATION:.0%}",
    )
    write_text(path, page)


def _data_address(png: Path) -> str:
    return "data:image/png;base64," + base64.b64encode(png.read_bytes()).decode()
