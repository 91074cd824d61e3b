"""Records → tables, figures and a page. Nothing here trains, or imports a framework."""

from experiments.report.output import publish, publish_sections
from experiments.report.section import Section

__all__ = ["Section", "publish", "publish_sections"]
