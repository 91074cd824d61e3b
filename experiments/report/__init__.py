"""Records → tables, figures and a page. Nothing here trains, or imports a framework."""

from pathlib import Path

from experiments.harness import records
from experiments.harness.definition import Experiment
from experiments.report.section import Section, print_section, section_of, write_section

__all__ = ["Section", "publish", "publish_section"]


def publish(experiment: Experiment, folder: Path) -> None:
    """Print the tables and findings of the records in `folder`, and write every table and figure there."""
    publish_section(section_of(records.load(folder), experiment), folder)


def publish_section(section: Section, folder: Path) -> None:
    print_section(section)
    write_section(section, folder)
    print(f"\nRecords, tables and figures are in {folder}")
