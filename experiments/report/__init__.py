"""Records → tables, figures and a page. Nothing here trains, or imports a framework."""

from pathlib import Path

from rich.text import Text

from experiments.harness import records
from experiments.harness.definition import Experiment
from experiments.report.section import Section, print_section, section_of, write_section
from experiments.report.table import report_console

__all__ = ["Section", "publish", "publish_section"]


def publish(experiment: Experiment, folder: Path) -> None:
    """Print the tables and findings of the records in `folder`, and write every table and figure there."""
    publish_section(section_of(records.load(folder), experiment), folder)


def publish_section(section: Section, folder: Path) -> None:
    console = report_console()
    print_section(section, console)
    write_section(section, folder)
    console.print(Text(f"\nRecords, tables and figures are in {folder}"), soft_wrap=True)
