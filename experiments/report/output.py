"""An output folder: each experiment's tables and figures, the one page of them all, and the terminal."""

import base64
import importlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import jinja2

from experiments import NAMES, built_in
from experiments.harness import command, records, statistics
from experiments.harness.definition import Experiment
from experiments.report.chart import write_chart
from experiments.report.measures import variants
from experiments.report.section import Section, section_of
from experiments.report.table import markdown_text, print_table, terminal, write_table, write_text

# Modules of `experiments` that report in their own way. Each has a function `section(folder) -> Section`.
OWN_RECORDS = ("scaling",)


def publish(experiments: Sequence[Experiment], out: Path) -> None:
    """Write the tables, figures and page of experiments whose records are in `out`, and print the gist."""
    sections = {out / one.name: section_of(records.load(out / one.name), one) for one in experiments}
    publish_sections(sections, out)


def publish_sections(sections: dict[Path, Section], out: Path) -> None:
    """The page goes on with the folder's other experiments."""
    earlier = [folder for folder in record_folders(out) if folder not in sections]
    others, errors = draw(earlier, out, lazily=True)
    for name, error in errors.items():
        command.say(f"{name} is left off the page: {error}")
    for folder, section in sections.items():
        write_section(section, folder)
    write_page(sections | others, out, "local runs", printed=list(sections.values()))


def draw(folders: Sequence[Path], out: Path, lazily: bool) -> tuple[dict[Path, Section], dict[str, str]]:
    """The sections by where they were written, and the errors of damaged folders by name."""
    drawn, errors = {}, {}
    for folder in folders:
        try:
            section = read_section(folder)
            if not (lazily and _is_up_to_date(section, folder)):
                write_section(section, out / folder.name)
            drawn[out / folder.name] = section
        except ValueError as error:
            errors[folder.name] = str(error)
    return drawn, errors


def _is_up_to_date(section: Section, folder: Path) -> bool:
    recorded = max(path.stat().st_mtime for path in folder.glob("*.csv"))
    pictures = [_picture(folder, chart.name) for chart in section.charts]
    return all(path.exists() and path.stat().st_mtime >= recorded for path in pictures)


def record_folders(root: Path) -> list[Path]:
    """The built-in experiments in their usual order, then the user's own."""
    patterns = ["*/runs.csv", *(f"{name}/*.csv" for name in OWN_RECORDS)]
    found = {path.parent for pattern in patterns for path in root.glob(pattern)}
    order = {name: place for place, name in enumerate([*NAMES, *OWN_RECORDS])}
    return sorted(found, key=lambda folder: (order.get(folder.name, len(order)), folder.name))


def read_section(folder: Path) -> Section:
    if folder.name in OWN_RECORDS:
        return importlib.import_module(f"experiments.{folder.name}").section(folder)
    stored = records.load(folder)
    if stored.experiment.name in NAMES:
        definition = built_in(stored.experiment.name)
        # A user's own experiment may have taken a built-in's name.
        same_variants = [variant.name for variant in definition.variants] == variants(stored)
        if same_variants and definition.title == stored.experiment.title:
            return section_of(stored, definition)
    return section_of(stored, stored.experiment)


def write_section(section: Section, folder: Path) -> None:
    for subfolder in ("tables", "figures"):
        (folder / subfolder).mkdir(parents=True, exist_ok=True)
    for table in section.tables:
        write_table(replace(table, warnings=section.warnings), folder / "tables")
    lines = filter(None, [*section.warnings, section.summary, *section.verdicts, *section.findings])
    bullets = "".join(f"- {markdown_text(line)}\n" for line in lines)
    write_text(folder / "findings.md", f"# {markdown_text(section.title)}\n\n{bullets}")
    for chart in section.charts:
        write_chart(chart, folder / "figures", section.stamp)


def write_page(sections: Mapping[Path, Section], out: Path, source: str, printed: Sequence[Section]) -> None:
    """One HTML file that loads nothing else. `sections` is keyed by the folder that each was written to."""

    def picture(folder: Path, name: str) -> str:
        return base64.b64encode(_picture(folder, name).read_bytes()).decode()

    text = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    template = jinja2.Template(text, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    page = template.render(sections=sections, picture=picture, source=source, statistics=statistics)
    write_text(out / "report.html", page)
    console = terminal()
    for section in printed:
        for table in section.tables[: section.shown_tables]:
            print_table(table, console)
        for line in filter(None, [section.summary, *section.verdicts]):
            console.print(line)
        for warning in section.warnings:
            console.print(warning, style="yellow")
    console.out(f"\nFigures and details: {out / 'report.html'}")


def _picture(folder: Path, name: str) -> Path:
    return folder / "figures" / f"{name}.png"
