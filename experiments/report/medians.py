"""Tables of what each contender measured, and the warnings that must go with them."""

import math
import re

import pandas as pd

from experiments.harness import statistics
from experiments.harness.definition import Published
from experiments.harness.records import FAILED, OK, Records
from experiments.harness.run import TARGET_WINDOW, UNSUPPORTED
from experiments.report import measures
from experiments.report.measures import ABSENT, MEASURES, TARGET_COLUMNS, counted, select
from experiments.report.table import Table

SCORES = ("train_seconds", "test_loss", "train_accuracy", "test_accuracy")
COSTS = ("compile_seconds", "startup_seconds", "peak_rss_mb")


def results_table(records: Records) -> Table:
    """One model has the 2021 report's layout, a column per contender. A study has a row per run."""
    experiment = records.experiment
    numbered = re.match(r"Table (\d+)", experiment.title)
    name = f"table{numbered[1]}" if numbered else "results"
    columns = [column for column in SCORES if column == "train_seconds" or _measured(records, column)]
    notes = [_median_note(records), *_unstable_note(records)]
    if len(experiment.variants) > 1:
        return _row_per_run(records, name, experiment.title, [*columns, *_targets(records)], notes)
    if experiment.published:
        columns = [column for column in SCORES if column in experiment.published[0].values]
        notes.append("Published values come from other hardware and software, so no ratio is taken to them.")
    cells = {"Measure": [MEASURES[column].label for column in columns]}
    unplaced = list(experiment.published)
    for contender in measures.contenders(records.runs):
        cells[contender] = _cells(records.runs[records.runs.contender == contender], columns)
        for published in [published for published in unplaced if published.contender == contender]:
            cells |= _published_cells(published, columns)
            unplaced.remove(published)
    for published in unplaced:
        cells |= _published_cells(published, columns)
    return Table(
        name,
        experiment.title,
        list(cells),
        list(zip(*cells.values(), strict=True)),
        notes,
        turned="Contender",
    )


def costs_table(records: Records) -> Table:
    is_study = len(records.experiment.variants) > 1  # whose results already have the target's columns
    columns = [*([] if is_study else _targets(records)), *COSTS]
    note = "Compiling is a part of the training time. Start-up (Python and imports) comes before it."
    if records.finished.contender.str.startswith("keras").any():
        note += " Keras's compiling is an estimate."
    return _row_per_run(records, "costs", "Other costs", columns, [note])


def _row_per_run(records: Records, name: str, title: str, columns: list[str], notes: list[str]) -> Table:
    is_study = len(records.experiment.variants) > 1
    labels = ["Variant", "Contender"] if is_study else ["Contender"]
    rows = [
        [*[variant] * is_study, contender, *_cells(select(records.runs, variant, contender), columns)]
        for variant in measures.variants(records)
        for contender in measures.contenders(select(records.runs, variant))
    ]
    if TARGET_COLUMNS[0] in columns:
        target = records.experiment.target_loss
        notes = [*notes, f"Target: the mean of the last {TARGET_WINDOW} batch losses is at most {target:g}."]
    header = labels + [MEASURES[column].short_label or MEASURES[column].label for column in columns]
    return Table(name, title, header, rows, notes, label_columns=len(labels))


def _cells(runs: pd.DataFrame, columns: list[str]) -> list[str]:
    finished = runs[runs.status == OK]
    if finished.empty:
        status = runs.status.iloc[-1]
        return ["unsupported" if status == UNSUPPORTED else status, *[ABSENT] * (len(columns) - 1)]
    return [measures.median_text(finished, column) for column in columns]


def _published_cells(published: Published, columns: list[str]) -> dict[str, list[str]]:
    """With the digits that were published, and no more."""
    values = [published.values.get(column, math.nan) for column in columns]
    cells = [
        f"{100 * value:g}" if column.endswith("accuracy") else f"{value:g}".replace("e-0", "e-")
        for column, value in zip(columns, values, strict=True)
    ]
    return {f"{published.label} (published)": [cell.replace("nan", ABSENT) for cell in cells]}


def _measured(records: Records, column: str) -> bool:
    return bool(records.finished[column].notna().any())


def _targets(records: Records) -> tuple[str, ...]:
    return () if records.experiment.target_loss is None else TARGET_COLUMNS


def _median_note(records: Records) -> str:
    counts = set(records.finished.groupby(["variant", "contender"]).size())
    if not counts:
        return "No run has finished."
    fewest = f"{min(counts)} to " if len(counts) > 1 else ""
    seeds = "One seed" if counts == {1} else f"Medians over {fewest}{counted(max(counts), 'seed')}"
    return f"{seeds}. Training time includes compiling."


def _unstable_note(records: Records) -> list[str]:
    unstable = [
        _who(records, contender, [variant])
        for variant in measures.variants(records)
        for contender in measures.contenders(records.finished)
        if statistics.is_unstable(select(records.finished, variant, contender).train_seconds)
    ]
    limit = f"standard deviation above {statistics.UNSTABLE_VARIATION:.0%} of the mean"
    return [f"Unstable timings ({limit}): {', '.join(unstable)}."] if unstable else []


def _who(records: Records, contender: str, variants: list[str]) -> str:
    if len(variants) == len(records.experiment.variants):
        return contender
    return f"{contender} ({'; '.join(variants)})"


def changed_settings(records: Records) -> str:
    """Empty for the experiment as it is defined."""
    return f"Changed settings: {'; '.join(records.changes)}." if records.changes else ""


def warnings(records: Records) -> list[str]:
    """What a reader must know before trusting any figure in these records."""
    found = [changed_settings(records)] if records.changes else []
    unfinished = records.runs[records.runs.status != OK]
    for (contender, status, reason), runs in unfinished.groupby(["contender", "status", "reason"]):
        who = _who(records, contender, list(dict.fromkeys(runs.variant)))
        seeds = sorted(set(runs.seed))
        when = f" on seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}" if status == FAILED else ""
        found.append(f"{who}: {status}{when}: {reason}")
    if records.finished.machine.nunique() > 1:
        found.append("These runs come from more than one kind of machine.")
    if (records.finished.groupby("contender").code.nunique() > 1).any():
        found.append("A contender's runs come from more than one version of the code.")
    return found
