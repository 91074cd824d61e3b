"""All that is reported of one experiment, ready for the terminal, for files and for the page."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any

import pandas as pd

from experiments.harness.definition import Experiment, Variant
from experiments.harness.records import Records
from experiments.report import assessment, measures, medians
from experiments.report.chart import Chart
from experiments.report.comparisons import comparison_tables
from experiments.report.curves import usual_charts
from experiments.report.summary import summary
from experiments.report.table import Table

MAX_SHOWN_CLASSES = 12


@dataclass(frozen=True)
class Section:
    """`name` is its folder. `warnings` go on every table, and `stamp` on every figure.

    The terminal gets the first `shown_tables` tables, `summary` and `verdicts`. The page shows `summary`,
    those tables and the charts, and folds the rest away.
    """

    name: str
    title: str
    description: str = ""
    findings: Sequence[str] = ()
    tables: Sequence[Table] = ()
    charts: Sequence[Chart] = ()
    warnings: Sequence[str] = ()
    stamp: str = ""
    method: Mapping[str, str] = field(default_factory=dict)
    machine: Mapping[str, str] = field(default_factory=dict)
    summary: str = ""
    verdicts: Sequence[str] = ()
    shown_tables: int = 1


def section_of(records: Records, definition: Experiment) -> Section:
    """Every number comes from `records`. `definition` lends its hooks, which each take the records:

    `figures` returns a list of `Chart`, and `verdict` a list of sentences.
    """
    stored = records.experiment
    results, costs = medians.median_tables(records)
    section = Section(
        stored.name,
        stored.title,
        stored.description,
        summary="No run has finished.",
        tables=[results],
        warnings=[*medians.warnings(records), *assessment.learning_warnings(records)],
        stamp=medians.changed_settings(records),
        method=_method(records),
        machine=describe_machines(records.runs),
    )
    if records.finished.empty:
        return section
    confusion = list(assessment.confusion_tables(records))
    return replace(
        section,
        summary=summary(records, definition.headline),
        verdicts=[
            *(definition.verdict(records) if definition.verdict else []),
            *assessment.overfitting(records),
        ],
        tables=[results, *confusion, *comparison_tables(records), costs],
        shown_tables=1 + sum(len(table.rows) <= MAX_SHOWN_CLASSES for table in confusion),
        charts=[*assessment.validation_charts(records), *(definition.figures or usual_charts)(records)],
    )


def describe_machines(runs: pd.DataFrame) -> dict[str, str]:
    """From any frame with the machine's columns of runs.csv."""
    return {
        "CPU": distinct(runs.cpu),
        "Cores used": distinct(map(measures.whole, runs.threads.dropna())),
        "System": distinct(runs.system),
        "BLAS": distinct(runs.blas),
        "Versions": distinct(runs.versions),
    }


def distinct(texts: Iterable[str]) -> str:
    """Merge comma-separated lists into one, in which each item appears once."""
    return ", ".join(dict.fromkeys(item for text in texts for item in text.split(", ") if item))


def _method(records: Records) -> dict[str, str]:
    method = {f"Model: {variant.name}": _training(variant) for variant in records.experiment.variants}
    method["Data"] = "{data_name}: {train_rows:,} training and {test_rows:,} test rows".format(
        **records.settings
    )
    for contender in measures.contenders(records.finished):
        if tuning := distinct(records.finished[records.finished.contender == contender].tuning):
            method[f"Contender: {contender}"] = tuning
    return method


def _training(variant: Variant) -> str:
    rows = "all rows" if variant.batch_size is None else measures.counted(variant.batch_size, "row")
    order = "shuffled" if variant.shuffle else "in order"
    schedule = f"{measures.counted(variant.steps, 'step')} of {rows}, {order}, in {variant.dtype}"
    layers = " → ".join(map(_as_call, variant.layers))
    return f"{layers}. {_as_call(variant.loss)}; {_as_call(variant.optimizer)}; {schedule}."


def _as_call(part: Any) -> str:
    """A layer, loss or optimizer as it would be typed, without the arguments left at their defaults."""
    if isinstance(part, tuple):
        return f"[{', '.join(map(_as_call, part))}]"
    if not is_dataclass(part):
        return str(part)
    given = [option.name for option in fields(part) if getattr(part, option.name) != option.default]
    arguments = ", ".join(f"{name}={_as_call(getattr(part, name))}" for name in given)
    return type(part).__name__ + (f"({arguments})" if given else "")
