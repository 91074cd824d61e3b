"""The columns of runs.csv as a reader sees them, and who is compared with whom."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from experiments.contenders import CONTENDERS
from experiments.harness.records import Records

ABSENT = "–"
PEERS = [name for name, contender in CONTENDERS.items() if contender.is_peer]
OURS = CONTENDERS.keys() - PEERS
BASELINE = "keras"
ACCURACY_MARGIN = 0.003
RELATIVE_LOSS_MARGIN = 0.1


def significant(value: float) -> str:
    """Three significant digits, trailing zeros kept; an exponent only for the very small and very large."""
    if value == 0 or not math.isfinite(value):
        return f"{value:g}"
    mantissa, exponent = f"{value:.2e}".split("e")
    if -3 <= int(exponent) < 6:
        return f"{value:.{max(0, 2 - int(exponent))}f}"
    return f"{mantissa}e{int(exponent)}"


def percent(fraction: float) -> str:
    return f"{100 * fraction:z.2f}"


whole, hundredths = "{:.0f}".format, "{:.2f}".format


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@dataclass(frozen=True)
class Measure:
    label: str
    format: Callable[[float], str]
    short_label: str = ""  # for the head of a narrow column


MEASURES = {
    "train_seconds": Measure("Training time (s)", significant, "Train time (s)"),
    "test_loss": Measure("Loss on test data", significant, "Test loss"),
    "train_accuracy": Measure("Accuracy on training data (%)", percent, "Train acc. (%)"),
    "test_accuracy": Measure("Accuracy on test data (%)", percent, "Test acc. (%)"),
    "test_rmse": Measure("Test RMSE", significant),
    "test_r2": Measure("Test R²", "{:z.3f}".format),
    "steps_to_target": Measure("Steps to target", whole),
    "seconds_to_target": Measure("Seconds to target", significant),
    "compile_seconds": Measure("Compiling (s)", hundredths),
    "startup_seconds": Measure("Start-up (s)", hundredths),
    "peak_rss_mb": Measure("Peak memory (MB)", whole),
}
TARGET_COLUMNS = ("steps_to_target", "seconds_to_target")


def median(runs: pd.DataFrame, column: str) -> float:
    """A run that never reached the target counts as infinitely slow: leaving it out would flatter."""
    values = runs[column].fillna(math.inf) if column in TARGET_COLUMNS else runs[column].dropna()
    return float(values.median()) if len(values) else math.nan


def median_text(runs: pd.DataFrame, column: str) -> str:
    value = median(runs, column)
    if math.isnan(value):
        return ABSENT
    return "never" if math.isinf(value) and column in TARGET_COLUMNS else MEASURES[column].format(value)


def variants(records: Records) -> list[str]:
    return [variant.name for variant in records.experiment.variants]


def contenders(runs: pd.DataFrame) -> list[str]:
    """The built-in contenders in their usual order, then users' files."""
    present = set(runs.contender)
    return [name for name in CONTENDERS if name in present] + sorted(present - set(CONTENDERS))


def select(runs: pd.DataFrame, variant: str, contender: str | None = None) -> pd.DataFrame:
    runs = runs[runs.variant == variant]
    return runs if contender is None else runs[runs.contender == contender]


def by_seed(runs: pd.DataFrame, contender: str, column: str) -> dict[int, float]:
    """One variant's sample, as `experiments.harness.statistics` takes it."""
    own = runs[runs.contender == contender]
    return dict(zip(own.seed, own[column], strict=True))


def peers(runs: pd.DataFrame) -> list[str]:
    return [name for name in contenders(runs) if name in PEERS]


def baseline(runs: pd.DataFrame) -> str | None:
    """Default Keras; failing that another peer; failing that the first contender."""
    candidates = peers(runs) or contenders(runs)
    return BASELINE if BASELINE in candidates else next(iter(candidates), None)


def fastest_peer(runs: pd.DataFrame) -> str | None:
    times = {name: median(runs[runs.contender == name], "train_seconds") for name in peers(runs)}
    return min(times, key=times.__getitem__, default=None)


def margin(records: Records, column: str, baseline_runs: pd.DataFrame) -> float:
    """The largest difference in a score that counts as equivalent."""
    if column in records.experiment.margins:
        return records.experiment.margins[column]
    if column.endswith("accuracy"):
        return ACCURACY_MARGIN
    return RELATIVE_LOSS_MARGIN * abs(median(baseline_runs, column))
