"""One HTML file with the findings, tables, figures, method and machine. It loads nothing else."""

import base64
from collections.abc import Iterable, Mapping
from pathlib import Path

import jinja2

from experiments.harness import statistics
from experiments.report.section import FIGURES, VERSIONS, Section, distinct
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
    page = environment.get_template("page.html").render(
        sections=list(sections.values()),
        pictures=pictures,
        machines=_machines(sections.values()),
        source=source,
        confidence=f"{statistics.CONFIDENCE:.0%}",
        unstable=f"{statistics.UNSTABLE_VARIATION:.0%}",
    )
    write_text(path, page)


def _machines(sections: Iterable[Section]) -> list[dict[str, str]]:
    """Each machine once, with the experiments that ran on it and all the libraries that they used."""
    groups: dict[tuple[str, ...], list[Section]] = {}
    for section in sections:
        if hardware := tuple(text for term, text in section.machine.items() if term != VERSIONS):
            groups.setdefault(hardware, []).append(section)
    return [
        {
            **group[0].machine,
            VERSIONS: distinct(section.machine.get(VERSIONS, "") for section in group),
            "Experiments": ", ".join(section.name for section in group),
        }
        for group in groups.values()
    ]


def _data_address(png: Path) -> str:
    return "data:image/png;base64," + base64.b64encode(png.read_bytes()).decode()
