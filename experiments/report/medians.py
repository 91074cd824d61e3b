"""Tables of what each contender measured, and the warnings that must go with them."""

import re
from typing import Any

import pandas as pd

from experiments.harness import statistics
from experiments.harness.records import Records
from experiments.harness.run import FAILED, OK, TARGET_WINDOW, UNSUPPORTED
from experiments.report import measures
from experiments.report.measures import ABSENT, MEASURES, TARGET_COLUMNS, counted, select
from experiments.report.table import Table

SCORES = ("test_loss", "train_accuracy", "test_accuracy", "test_rmse", "test_r2")
COSTS = ("compile_seconds", "startup_seconds", "peak_rss_mb")


def median_tables(records: Records) -> tuple[Table, Table]:
    """The results and the other costs. A study counts the way to the target among its results."""
    experiment, is_study = records.experiment, len(records.experiment.variants) > 1
    numbered = re.match(r"Table (\d+)", experiment.title)
    targets = () if experiment.target_loss is None else TARGET_COLUMNS
    scores = [column for column in SCORES if records.finished[column].notna().any()]
    notes = [_median_note(records), *_unstable_note(records)]
    if experiment.published:
        scores = [column for column in SCORES if any(column in one.values for one in experiment.published)]
        notes.append("Published values come from other hardware and software, so no ratio is taken to them.")
    name, columns = f"table{numbered[1]}" if numbered else "results", ["train_seconds", *scores]
    results = _table(records, name, experiment.title, [*columns, *targets * is_study], notes)
    note = "Compiling is a part of the training time. Start-up (Python and imports) comes before it."
    note += " Keras's compiling is an estimate." * any("keras" in who for who in records.finished.contender)
    return results, _table(records, "costs", "Other costs", [*targets * (not is_study), *COSTS], [note])


def _table(records: Records, name: str, title: str, columns: list[str], notes: list[str]) -> Table:
    """A row for each variant and contender, for published values, and for a constant guess."""
    labels = ["Variant", "Contender"] if len(records.experiment.variants) > 1 else ["Contender"]
    published, rows = {one.label: one.values for one in records.experiment.published}, []

    def add(names: list[str], values: Any, text: Any = _as_published) -> None:
        if values.keys() & set(columns):
            cells = [text(key, values[key]) if key in values else ABSENT for key in columns]
            rows.append([*names, ""][: len(labels)] + cells)

    for variant in measures.variants(records):
        for contender in measures.contenders(runs := select(records.runs, variant)):
            cells = _cells(select(runs, variant, contender), columns)
            rows.append([variant, contender][-len(labels) :] + cells)
        add([variant, "(published)"], published.pop(variant, {}))
    for label, values in published.items():
        add([f"{label} (published)"], values)
    if guess := records.settings.get("baseline"):
        add([guess["label"]], guess, lambda key, value: MEASURES[key].format(value))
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


def _as_published(column: str, value: float) -> str:
    """With the digits that were published, and no more."""
    return f"{value * (100 if column.endswith('accuracy') else 1):g}".replace("e-0", "e-")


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
        for (variant, contender), seconds in records.finished.groupby(["variant", "contender"]).train_seconds
        if statistics.is_unstable(seconds)
    ]
    limit = f"standard deviation above {statistics.UNSTABLE_VARIATION:.0%} of the mean"
    return [f"Unstable timings ({limit}): {', '.join(unstable)}."] if unstable else []


def _who(records: Records, contender: str, variants: list[str]) -> str:
    is_everywhere = len(variants) == len(records.experiment.variants)
    return contender if is_everywhere else f"{contender} ({'; '.join(variants)})"


def changed_settings(records: Records) -> str:
    """Empty for the experiment as it is defined."""
    return f"Changed settings: {'; '.join(records.changes)}." if records.changes else ""


def warnings(records: Records) -> list[str]:
    """What a reader must know before trusting any figure in these records."""
    found = [changed_settings(records)] if records.changes else []
    found += records.settings.get("cautions", [])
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
