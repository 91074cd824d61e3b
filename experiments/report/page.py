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

    def picture(folder: Path, name: str) -> str:
        return base64.b64encode((folder / FIGURES / f"{name}.png").read_bytes()).decode()

    text = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    page = jinja2.Template(text, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    write_text(path, page.render(sections=sections, picture=picture, source=source, statistics=statistics))
