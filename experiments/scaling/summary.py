"""The tables and findings: each kind of case against the project's aim for it, and every case lost."""

from pathlib import Path
from statistics import geometric_mean
from typing import Any

import pandas as pd

from experiments.harness.records import read_settings
from experiments.harness.run import OK
from experiments.report.measures import ABSENT, contenders, counted, significant
from experiments.report.section import Section, describe_machines
from experiments.report.table import Table
from experiments.scaling import results
from experiments.scaling.cases import NARROW, SMALL_BATCH
from experiments.scaling.charts import MICROSECONDS, charts

TITLE = "Scaling: speed over many shapes"
ROUNDS_FOR_A_VERDICT = 5
TO_PRODUCTS = "Wide, to products alone"
AIMS = {  # by kind of case: for the geometric mean of its ratios, and for the lowest
    "Narrow": (3.5, 2),
    "Narrow, other batches": (None, None),
    "Wide": (None, 1),
    TO_PRODUCTS: (None, 0.8),
    "Convolution": (None, 1),
    "One batch at a time": (None, 3),
    "Sequences": (None, None),
    "Sequences, with compiling": (5, 3),
    "Transformer": (None, None),
    "Transformer, with compiling": (None, 3),
    "Predict one row": (None, 2),
    "Predict many rows": (None, 1),
    "Predict one sequence": (None, 2),
    "Predict many sequences": (None, 1),
}
KINDS_NOTES = (
    "Each case gives the median, over interleaved rounds, of ournet's speed over that of the case's "
    "fastest peer. Above 1, ournet is faster.",
    f"Narrow: dense networks up to {NARROW} wide, on shuffled batches of up to {SMALL_BATCH} rows; other "
    "batches are larger or in order. Wide: all other dense networks.",
    f"To products alone: from batch {SMALL_BATCH}, ournet's rate as a share of that of the step's matrix "
    "products in np.matmul, whose kernels may be slower than another library's.",
    f"An aim is judged only if every case of its kind has {ROUNDS_FOR_A_VERDICT} or more rounds.",
)
CASES_NOTES = (
    "A case is named inputs-width×depth-outputs. Unless it says otherwise, it trains by SGD on shuffled "
    "float32 rows. Limit: its matrix arithmetic at the best sgemm rate.",
)
TIMES_NOTES = (
    f"† Fewer rounds: over {results.FAR_BEHIND:g} times as slow as the fastest peer in the first, or over "
    f"{results.STEADILY_BEHIND:g} times in each of two or more.",
    "matmul is the matrix products alone. It has one round, except beside a wide network.",
)


def read_section(folder: Path) -> Section:
    stamp, runs = "; ".join(read_settings(folder).get("changes", [])), results.read(folder)
    runs = runs.reindex(columns=runs.columns.union(["sgemm_gflops", "dtype", "train_seconds"], sort=False))
    cases = pd.DataFrame([results.compare(own) for _, own in runs.groupby("variant", sort=False)])
    best = runs.sort_values("sgemm_gflops", ascending=False).iloc[0]
    cases["limit"] = cases.operations.where(cases.operations > 0) / (1e9 * best.sgemm_gflops)
    sgemm = f"{best.sgemm_gflops:.0f} GFLOP/s ({best.sgemm_library})" if best.sgemm_gflops > 0 else ""
    wide = cases[(cases.kind == "Wide") & (cases.batch >= SMALL_BATCH)]
    kinds = pd.concat([cases, wide.assign(kind=TO_PRODUCTS, lead=wide.share)]).dropna(subset="lead")
    absences = [
        f"{name}, {counted(own.variant.nunique(), 'case')}: {status} ({'; '.join(own.reason.unique()[:3])})"
        for (name, status), own in runs[runs.status != OK].groupby(["contender", "status"], sort=False)
    ]
    method = {
        "Timing": "Each contender has one long-lived process, and one works at a time, in rotating order. A "
        "step is timed between the first and last report of progress in a call that was warmed up before.",
        "Best sgemm rate, on large square float32 products": sgemm,
        "Seed of the random shapes": ", ".join(f"{seed:.0f}" for seed in runs.shape_seed.dropna().unique()),
    }
    lost = cases[cases.lead < 1].sort_values("lead").to_dict("records")
    stamp, compared = stamp[:1].upper() + stamp[1:], cases.lead.count()
    summary = f"ournet loses {len(lost) or 'none'} of {counted(compared, 'case')} timed beside a peer."
    ratios, times = [_kinds_table(kinds), _cases_table(cases)], _times_tables(runs[runs.status == OK])
    return Section(
        results.NAME,
        TITLE,
        "Time per step and per prediction. Compiling and set-up count only in the cases that say so.",
        summary=summary if compared else "No case was timed with both ournet and a peer.",
        verdicts=["Lost: {variant}, at {lead:.2f} times the speed of {peer}.".format(**one) for one in lost],
        findings=_against_sgemm(wide[wide["dtype"] == "float32"], sgemm),
        tables=ratios + times if compared else times + ratios,
        charts=charts(runs, cases, f"best sgemm, {sgemm}"),
        warnings=[stamp] * bool(stamp) + absences,
        stamp=stamp,
        method={label: text for label, text in method.items() if text},
        machine=describe_machines(runs),
    )


def _kinds_table(cases: pd.DataFrame) -> Table:
    rows = []
    for kind in (kind for kind in AIMS if kind in set(cases.kind)):
        own = cases[cases.kind == kind]
        (aim_for_mean, aim), mean, lowest = AIMS[kind], geometric_mean(own.lead), own.lead.min()
        verdict = ABSENT
        if aim and own.rounds.min() >= ROUNDS_FOR_A_VERDICT:
            verdict = "yes" if lowest >= aim and mean >= (aim_for_mean or 0) else "no"
        rows.append([kind, str(len(own)), *map(_ratio, (mean, aim_for_mean, lowest, aim)), verdict])
    header = ["Kind of case", "Cases", "Geometric mean", "Aim for mean", "Lowest", "Aim for lowest", "Met"]
    return Table("summary", TITLE, header, rows, KINDS_NOTES)


def _cases_table(cases: pd.DataFrame) -> Table:
    columns = {
        "Case": cases.variant,
        "Times as fast": cases.lead.map(_ratio),
        "Fastest peer": cases.peer.replace("", ABSENT),
        "Rounds": cases.rounds.map(str),
        "To products alone": cases.share.map(_ratio),
        "To limit": (cases.limit / cases.seconds).map(_ratio),
        "ournet as": cases.subject.replace("", ABSENT),
    }
    title, rows = "ournet against the fastest peer of each case", list(zip(*columns.values(), strict=True))
    return Table("fastest-peer", title, list(columns), rows, CASES_NOTES)


def _times_tables(runs: pd.DataFrame) -> list[Table]:
    first, steady = runs[runs.train_seconds.notna()], runs[runs.train_seconds.isna()]
    names, rows = contenders(steady), []
    for case, own in steady.groupby("variant", sort=False):
        cells = {
            name: "†" * int(seconds.hasnans) + significant(MICROSECONDS * seconds.median())
            for name, seconds in results.seconds_by_round(own).items()
        }
        rows.append([case, *(cells.get(name, ABSENT) for name in names)])
    tables = [Table("times", "Median time per step or call (µs)", ["Case", *names], rows, TIMES_NOTES)]

    rows = []
    for labels, own in first.groupby(["variant", "contender"], sort=False):
        step = 1000 * (own.train_seconds - own.compile_seconds) / own.steps
        measures = own.train_seconds, own.compile_seconds, step, own.peak_rss_mb
        rows.append([*labels, *(significant(values.median()) for values in measures)])
    header = ["Case", "Contender", "Time (s)", "Of it, compiling", "The rest per step (ms)", "Peak MB"]
    tables.append(Table("first-steps", "Medians in a fresh process", header, rows, label_columns=2))
    return [table for table in tables if table.rows]


def _ratio(value: Any) -> str:
    return ABSENT if pd.isna(value) else f"{value:.2f}"


def _against_sgemm(wide: pd.DataFrame, sgemm: str) -> list[str]:
    """NumPy's kernels may suit the processor badly, and a share of their rate would then flatter ournet."""
    if (shares := (wide.limit / wide.seconds).dropna()).empty:
        return []
    return [
        f"Wide, from batch {SMALL_BATCH}: ournet reaches {geometric_mean(shares):.0%} of the best sgemm "
        f"rate, {sgemm}, as a geometric mean, and {shares.min():.0%} at the lowest."
    ]
