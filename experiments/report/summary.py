"""An experiment in one sentence: how well it learnt, and how fast."""

from experiments.harness.records import Records
from experiments.harness.statistics import NOT_SHOWN
from experiments.report import measures
from experiments.report.comparisons import TIME, speeds
from experiments.report.measures import MEASURES, median, select, significant

SCORES = {
    "test_accuracy": "{}% test accuracy",
    "test_r2": "a test R² of {}",
    "test_loss": "a test loss of {}",
}


def ranked(records: Records, contender: str, column: str = "") -> tuple[str, dict[str, float]]:
    """The column that scores these runs, and the contender's medians by variant, best first."""
    runs = records.finished[records.finished.contender == contender]
    column = column or next((column for column in SCORES if runs[column].notna().all()), "test_loss")
    scores = {variant: median(select(runs, variant), column) for variant in runs.variant.unique()}
    return column, dict(sorted(scores.items(), key=lambda pair: pair[1], reverse=column != "test_loss"))


def subject(records: Records) -> str:
    """Whom the experiment is about: the fastest of ournet's engines, among those that finished most runs."""
    runs = records.finished
    ours = runs[runs.contender.isin(measures.OURS)]
    times = (runs if ours.empty else ours).groupby("contender").train_seconds
    return min(times, key=lambda own: (-len(own[1]), own[1].median()))[0]


def summary(records: Records, headline: str) -> str:
    who = subject(records)
    column, scores = ranked(records, who, headline)
    best, runs = next(iter(scores)), records.finished[records.finished.contender == who]
    score = SCORES[column].format(MEASURES[column].format(scores[best]))
    sentence = f"{who} reaches {score} in {significant(median(select(runs, best), TIME))} s"
    if len(scores) > 1:
        sentence += f" with the best of {len(scores)} variants, “{best}”"
    ratios = [
        f"{significant(row.estimate.value)}× as fast as {row.baseline}"
        + " (within the noise)" * (row.verdict == NOT_SHOWN)
        for row in speeds(records)
        if (row.variant, row.contender) == (best, who)
    ]
    seeds = f"over {count} seeds" if (count := len(select(runs, best))) > 1 else "on one seed"
    return f"{sentence}{': ' * bool(ratios)}{' and '.join(ratios)}, {seeds}."
