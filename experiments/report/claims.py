"""Verdicts on a published claim, computed from the runs of a study."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import pandas as pd

from experiments.harness.records import Records
from experiments.report.measures import MEASURES, contenders, counted, median_text, select

SIMILAR_ACCURACY = 0.01

Test = Callable[[pd.DataFrame], bool | None]
"""Takes one contender's runs of one seed, a row per variant in order. None: these runs cannot tell."""


def judge(records: Records, claim: str, test: Test, variants: Sequence[str], evidence: str) -> str:
    """Apply `test` for each contender and seed. The claim holds only if it passes every time."""
    outcomes = [
        test(runs.set_index("variant", drop=False).loc[list(variants)])
        for _, runs in records.finished.groupby(["contender", "seed"])
        if set(variants) <= set(runs.variant)
    ]
    decided = [bool(outcome) for outcome in outcomes if outcome is not None]
    if not decided:
        verdict = "cannot be judged from these runs"
    else:
        word = "holds" if all(decided) else "holds only sometimes" if any(decided) else "does not hold"
        seeds = counted(records.finished.seed.nunique(), "seed")
        verdict = f"{word} (true in {sum(decided)} of {counted(len(decided), 'comparison')}, {seeds})"
    scope = " at these changed settings only" * bool(records.changes)
    return f"Claim: {claim}. Verdict{scope}: {verdict}. {evidence}"


def medians(records: Records, column: str, variants: Sequence[str]) -> str:
    """Those of the first contender: a median over contenders' times would be nobody's."""
    first, *others = contenders(records.finished)
    values = [median_text(select(records.finished, variant, first), column) for variant in variants]
    if len(variants) > 1:
        values = [f"{value} ({variant})" for value, variant in zip(values, variants, strict=True)]
    return f"{MEASURES[column].label}{f', with {first}' * bool(others)}: {', '.join(values)}."


def judge_increasing(records: Records, claim: str, column: str, variants: Sequence[str]) -> str:
    """The claim that `column` rises from each variant to the next. Never reaching a target is the most."""

    def increases(runs: pd.DataFrame) -> bool | None:
        steps = list(pairwise(runs[column].fillna(math.inf)))
        if any(later <= earlier and math.isfinite(later) for earlier, later in steps):
            return False
        return True if all(earlier < later for earlier, later in steps) else None

    return judge(records, claim, increases, variants, medians(records, column, variants))


def judge_similar_accuracy(records: Records, claim: str, variants: Sequence[str]) -> str:
    def similar(runs: pd.DataFrame) -> bool:
        return round(runs.test_accuracy.max() - runs.test_accuracy.min(), 6) <= SIMILAR_ACCURACY

    rule = f"Similar means within {100 * SIMILAR_ACCURACY:g} point of test accuracy."
    return judge(records, claim, similar, variants, f"{medians(records, 'test_accuracy', variants)} {rule}")
