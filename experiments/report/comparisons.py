"""Each contender against a baseline, pair by pair."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pandas as pd

from experiments.harness import statistics
from experiments.harness.records import Records
from experiments.harness.statistics import Estimate
from experiments.report import measures
from experiments.report.measures import ABSENT, MEASURES, by_seed, significant
from experiments.report.table import Table

TIME = "train_seconds"
INTERVAL = f"{statistics.CONFIDENCE:.0%} interval"
ONE_SEED = "One seed gives no interval and no verdict. Run with --seeds 5 for both."
SPEED_NOTE = "The baseline's training time over the contender's, as the geometric mean over seeds."
SCORE_NOTE = "The mean over seeds. Equivalent: the whole interval lies within the margin."


@dataclass(frozen=True)
class Comparison:
    variant: str
    contender: str
    baseline: str
    estimate: Estimate
    verdict: str | None
    margin: float = 0.0
    unstable: bool = False


def compare(
    records: Records, column: str, choose: Callable[[pd.DataFrame], str | None] = measures.baseline
) -> Iterator[Comparison]:
    """Within each variant: speeds if `column` is the time, and else differences."""
    for variant in measures.variants(records):
        runs = measures.select(records.finished, variant)
        baseline = choose(runs) or ""
        for contender in (name for name in measures.contenders(runs) if name != baseline):
            samples = [by_seed(runs, name, column) for name in (contender, baseline)]
            who = variant, contender, baseline
            if column == TIME and (speed := statistics.speedup(*samples)):
                unstable = any(statistics.is_unstable(sample.values()) for sample in samples)
                yield Comparison(*who, speed, statistics.speed_verdict(speed), unstable=unstable)
            elif column != TIME and (gap := statistics.difference(*samples)):
                margin = measures.margin(records, column, runs[runs.contender == baseline])
                yield Comparison(*who, gap, statistics.equivalence_verdict(gap, margin), margin)


def _against_fastest_peer(records: Records) -> list[Comparison]:
    """Empty where there is one peer, since the comparison with the baseline has said it all."""
    has_choice = len(measures.peers(records.finished)) > 1
    return list(compare(records, TIME, measures.fastest_peer)) if has_choice else []


def speeds(records: Records) -> list[Comparison]:
    return list(dict.fromkeys([*compare(records, TIME), *_against_fastest_peer(records)]))


def comparison_tables(records: Records) -> Iterator[Table]:
    fastest = _against_fastest_peer(records)
    for name, title, heading, column in [
        ("speed", "Speed against", "Speed (×)", TIME),
        ("speed_fastest_peer", "Speed against the fastest peer,", "Speed (×)", TIME),
        ("test_accuracy_difference", "Test accuracy minus that of", "Difference (points)", "test_accuracy"),
        ("test_loss_difference", "Test loss minus that of", "Difference", "test_loss"),
    ]:
        rows = fastest if name == "speed_fastest_peer" else list(compare(records, column))
        if not rows:
            continue
        text, judged = MEASURES[column].format, any(row.verdict for row in rows)
        labels = {"Variant": [row.variant for row in rows]} if len(records.experiment.variants) > 1 else {}
        labels["Contender"] = [row.contender for row in rows]
        if len(_baselines(rows)) > 1:
            labels["Baseline"] = [row.baseline for row in rows]
        cells = labels | {heading: [text(row.estimate.value) for row in rows]}
        if judged:
            cells[INTERVAL] = [_interval(row.estimate, text) for row in rows]
            if column != TIME:
                cells["Margin"] = [f"±{text(row.margin)}" for row in rows]
            cells["Pairs"] = [str(row.estimate.pairs) for row in rows]
            cells["Verdict"] = [(row.verdict or ABSENT) + " †" * row.unstable for row in rows]
        notes = [ONE_SEED if not judged else SPEED_NOTE if column == TIME else SCORE_NOTE]
        notes += ["† One side's timings are unstable."] * any(row.unstable for row in rows)
        title = f"{title} {' or '.join(_baselines(rows))}"
        body = list(zip(*cells.values(), strict=True))
        yield Table(name, title, list(cells), body, notes, label_columns=len(labels))


def _interval(estimate: Estimate, text: Callable[[float], str]) -> str:
    return f"[{', '.join(map(text, estimate.interval))}]" if estimate.interval else ABSENT


def speed_phrase(speed: Estimate, baseline: str) -> str:
    """Such as "2.10× as fast as keras (95% interval [1.90, 2.32], 5 pairs: faster)"."""
    evidence = "one seed"
    if verdict := statistics.speed_verdict(speed):
        evidence = f"{INTERVAL} {_interval(speed, significant)}, {speed.pairs} pairs: {verdict}"
    return f"{significant(speed.value)}× as fast as {baseline} ({evidence})"


def _baselines(rows: list[Comparison]) -> list[str]:
    return list(dict.fromkeys(row.baseline for row in rows))
