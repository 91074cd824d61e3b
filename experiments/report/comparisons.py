"""Each contender against a baseline, pair by pair: the tables, and the same findings in words."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pandas as pd

from experiments.harness import statistics
from experiments.harness.records import Records
from experiments.harness.statistics import Estimate
from experiments.report import measures
from experiments.report.measures import ABSENT, MEASURES, by_seed, counted, significant
from experiments.report.table import Table

ChooseBaseline = Callable[[pd.DataFrame], str | None]

INTERVAL = f"{statistics.CONFIDENCE:.0%} interval"
ONE_SEED = "One seed gives no interval and no verdict. Run with --seeds 5 for both."
NO_PAIRS = "No speeds are compared: that takes finished runs of two or more --contenders."


@dataclass(frozen=True)
class Comparison:
    variant: str
    contender: str
    baseline: str
    estimate: Estimate
    verdict: str | None
    margin: float = 0.0
    unstable: bool = False


def speed_comparisons(records: Records, choose: ChooseBaseline) -> list[Comparison]:
    comparisons = []
    for variant, runs, contender, baseline in _matches(records, choose):
        times = [by_seed(runs, name, "train_seconds") for name in (contender, baseline)]
        if speed := statistics.speedup(*times):
            unstable = any(statistics.is_unstable(sample.values()) for sample in times)
            verdict = statistics.speed_verdict(speed)
            comparisons.append(Comparison(variant, contender, baseline, speed, verdict, unstable=unstable))
    return comparisons


def score_comparisons(records: Records, column: str) -> list[Comparison]:
    comparisons = []
    for variant, runs, contender, baseline in _matches(records, measures.baseline):
        if gap := statistics.difference(by_seed(runs, contender, column), by_seed(runs, baseline, column)):
            margin = measures.margin(records, column, runs[runs.contender == baseline])
            verdict = statistics.equivalence_verdict(gap, margin)
            comparisons.append(Comparison(variant, contender, baseline, gap, verdict, margin))
    return comparisons


def _matches(records: Records, choose: ChooseBaseline) -> Iterator[tuple[str, pd.DataFrame, str, str]]:
    for variant in measures.variants(records):
        runs = measures.select(records.finished, variant)
        baseline = choose(runs)
        for contender in measures.contenders(runs):
            if baseline not in (None, contender):
                yield variant, runs, contender, str(baseline)


def _against_fastest_peer(records: Records) -> list[Comparison]:
    """Empty where there is one peer, since the comparison with the baseline has said it all."""
    has_choice = len(measures.peers(records.finished)) > 1
    return speed_comparisons(records, measures.fastest_peer) if has_choice else []


def comparison_tables(records: Records) -> list[Table]:
    speed_note = (
        "Speed is the baseline's training time divided by the contender's, as the geometric mean over seeds: "
        "above 1 is faster."
    )
    tables = []
    for name, title, comparisons in [
        ("speed", "Speed against {}", speed_comparisons(records, measures.baseline)),
        ("speed_fastest_peer", "Speed against the fastest peer, {}", _against_fastest_peer(records)),
    ]:
        if comparisons:
            tables.append(_table(records, name, title, comparisons, "Speed (×)", significant, speed_note))
    for column, title, heading in [
        ("test_accuracy", "Test accuracy minus that of {}", "Difference (points)"),
        ("test_loss", "Test loss minus that of {}", "Difference"),
    ]:
        if comparisons := score_comparisons(records, column):
            note = "The mean over seeds. Equivalent: the whole interval lies within the margin."
            text = MEASURES[column].format
            tables.append(_table(records, f"{column}_difference", title, comparisons, heading, text, note))
    return tables


def _table(
    records: Records,
    name: str,
    title: str,
    comparisons: list[Comparison],
    heading: str,
    text: Callable[[float], str],
    note: str,
) -> Table:
    baselines = _baselines(comparisons)
    columns = {}
    if len(records.experiment.variants) > 1:
        columns["Variant"] = [row.variant for row in comparisons]
    columns["Contender"] = [row.contender for row in comparisons]
    if len(baselines) > 1:
        columns["Baseline"] = [row.baseline for row in comparisons]
    label_columns = len(columns)
    columns[heading] = [text(row.estimate.value) for row in comparisons]
    if any(row.verdict for row in comparisons):
        columns[INTERVAL] = [_interval(row.estimate, text) for row in comparisons]
        if any(row.margin for row in comparisons):
            columns["Margin"] = [f"±{text(row.margin)}" for row in comparisons]
        columns["Pairs"] = [str(row.estimate.pairs) for row in comparisons]
        columns["Verdict"] = [(row.verdict or ABSENT) + " †" * row.unstable for row in comparisons]
        notes = [note]
    else:
        notes = [ONE_SEED]
    if any(row.unstable for row in comparisons):
        notes.append("† One side's timings are unstable.")
    rows = list(zip(*columns.values(), strict=True))
    title = title.format(" or ".join(baselines))
    return Table(name, title, list(columns), rows, notes, label_columns=label_columns)


def _interval(estimate: Estimate, text: Callable[[float], str]) -> str:
    return f"[{', '.join(map(text, estimate.interval))}]" if estimate.interval else ABSENT


def speed_phrase(speed: Estimate, baseline: str) -> str:
    """Such as "2.10× as fast as keras (95% interval [1.90, 2.32], 5 pairs: faster)"."""
    evidence = "one seed, so no verdict"
    if verdict := statistics.speed_verdict(speed):
        evidence = f"{INTERVAL} {_interval(speed, significant)}, {speed.pairs} pairs: {verdict}"
    return f"{significant(speed.value)}× as fast as {baseline} ({evidence})"


def comparison_findings(records: Records) -> list[str]:
    """How ournet's engines and users' networks fare, whether they win or lose."""
    speeds = speed_comparisons(records, measures.baseline) + _against_fastest_peer(records)
    peers = measures.peers(records.finished)
    findings = []
    for contender in measures.contenders(records.finished):
        own = list(dict.fromkeys(row for row in speeds if row.contender == contender))
        if own and contender not in peers:
            groups = [[row for row in own if row.baseline == name] for name in _baselines(own)]
            findings.append(f"{contender} trains {' and '.join(map(_speed_summary, groups))}.")
    column = "test_accuracy" if records.finished.test_accuracy.notna().any() else "test_loss"
    if scores := score_comparisons(records, column):
        largest = MEASURES[column].format(max(abs(row.estimate.value) for row in scores))
        findings.append(
            f"The largest difference from {' or '.join(_baselines(scores))} in {column.replace('_', ' ')} is "
            f"{largest}{' points' * (column == 'test_accuracy')} ({_tally(scores)})."
        )
    return findings or [NO_PAIRS]


def _baselines(comparisons: list[Comparison]) -> list[str]:
    return list(dict.fromkeys(row.baseline for row in comparisons))


def _speed_summary(comparisons: list[Comparison]) -> str:
    first = comparisons[0]
    if len(comparisons) == 1:
        return speed_phrase(first.estimate, first.baseline)
    speeds = [row.estimate.value for row in comparisons]
    return (
        f"{significant(min(speeds))}× to {significant(max(speeds))}× as fast as {first.baseline} over "
        f"{counted(len(speeds), 'variant')} ({_tally(comparisons)})"
    )


def _tally(comparisons: list[Comparison]) -> str:
    verdicts = [row.verdict for row in comparisons if row.verdict]
    counts = [
        f"{verdict}: {verdicts.count(verdict)} of {len(comparisons)}" for verdict in sorted(set(verdicts))
    ]
    return "; ".join(counts) or "one seed, so no verdict"
