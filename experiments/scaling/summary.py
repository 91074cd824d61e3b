"""The tables and findings: each kind of case against the project's aim for it, and every case lost."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from statistics import geometric_mean

import pandas as pd

from experiments.harness.records import read_settings
from experiments.harness.run import OK
from experiments.report.measures import ABSENT, contenders, counted, hundredths, significant
from experiments.report.section import Section, describe_machines
from experiments.report.table import Table
from experiments.scaling import records
from experiments.scaling.cases import Case
from experiments.scaling.charts import MICROSECONDS, charts
from experiments.scaling.results import Result, results_of
from experiments.scaling.rounds import FAR_BEHIND, STEADILY_BEHIND
from experiments.scaling.suites import NARROW, SMALL_BATCH
from experiments.scaling.workers import PRODUCTS

TITLE = "Scaling: steady-state speed over many shapes"
ROUNDS_FOR_A_VERDICT = 5
NAMING = (
    "A case is named inputs-width×depth-outputs. Unless it says otherwise, it trains by SGD on shuffled "
    "float32 rows."
)


@dataclass(frozen=True)
class Group:
    """A kind of case, and the aims for the lowest of its ratios and for their geometric mean."""

    label: str
    holds: Callable[[Case], bool]
    lowest: float | None = None
    mean: float | None = None
    against_products: bool = False

    def ratios(self, results: Sequence[Result]) -> list[float]:
        ratio = attrgetter("share" if self.against_products else "lead")
        return [ratio(result) for result in results if self.holds(result.case) and ratio(result)]

    def verdict(self, results: Sequence[Result]) -> str:
        own = [result for result in results if self.holds(result.case)]
        rounds = (
            len(one.ratios(PRODUCTS.name if self.against_products else one.fastest_peer)) for one in own
        )
        if self.lowest is None or min(rounds) < ROUNDS_FOR_A_VERDICT:
            return ABSENT
        ratios = self.ratios(own)
        return "yes" if min(ratios) >= self.lowest and geometric_mean(ratios) >= (self.mean or 0) else "no"


def _narrow(case: Case) -> bool:
    return not (case.predict or case.convolution) and case.width <= NARROW


def _wide(case: Case) -> bool:
    return not (case.predict or case.convolution) and case.width > NARROW


def _everyday(case: Case) -> bool:
    return _narrow(case) and case.shuffle and case.batch <= SMALL_BATCH


def _arithmetic_bound(case: Case) -> bool:
    return _wide(case) and case.batch >= SMALL_BATCH


GROUPS = (
    Group("Narrow", _everyday, lowest=1.2, mean=2),
    Group("Narrow, other batches", lambda case: _narrow(case) and not _everyday(case)),
    Group("Wide", _wide, lowest=1),
    Group("Wide, to products alone", _arithmetic_bound, lowest=0.8, against_products=True),
    Group("Convolution", lambda case: case.convolution and not case.predict, lowest=1),
    Group("Predict one row", lambda case: case.predict and case.batch == 1, lowest=2),
    Group("Predict many rows", lambda case: case.predict and case.batch > 1, lowest=1),
)


def read_section(folder: Path) -> Section:
    settings, timings = read_settings(folder), records.read(folder)
    results, best = results_of(timings.to_dict("records")), timings.iloc[timings.sgemm_gflops.argmax()]
    sgemm = f"{best.sgemm_gflops:.0f} GFLOP/s ({best.sgemm_library})"
    stamp = "; ".join(settings.get("changes", [])).capitalize()
    return Section(
        records.NAME,
        TITLE,
        "Time per training step and per prediction, without compiling or set-up, on made-up data.",
        findings=_findings(results, _sgemm_finding(results, best.sgemm_gflops, sgemm)),
        tables=[_groups_table(results), _cases_table(results), _times_table(results, timings)],
        charts=charts(results, best.sgemm_gflops, f"best sgemm, {sgemm}"),
        warnings=[stamp] * bool(stamp) + _absences(timings),
        stamp=stamp,
        method=_method(timings, sgemm),
        machine=describe_machines(timings),
    )


def _groups_table(results: Sequence[Result]) -> Table:
    rows = []
    for group in GROUPS:
        if ratios := group.ratios(results):
            figures = geometric_mean(ratios), group.mean, min(ratios), group.lowest
            rows.append([group.label, str(len(ratios)), *map(_ratio, figures), group.verdict(results)])
    notes = [
        "Each case gives the median, over interleaved rounds, of ournet's speed over that of the case's "
        "fastest peer. Above 1, ournet is faster.",
        f"Narrow: dense networks up to {NARROW} wide, on shuffled batches of up to {SMALL_BATCH} rows; other "
        "batches are larger or in order. Wide: all other dense networks.",
        f"To products alone: from batch {SMALL_BATCH}, ournet's rate as a share of that of the step's matrix "
        "products in np.matmul, whose kernels may be slower than another library's.",
        f"An aim is judged only if every case of its kind has {ROUNDS_FOR_A_VERDICT} or more rounds.",
    ]
    header = ["Kind of case", "Cases", "Geometric mean", "Aim for mean", "Lowest", "Aim for lowest", "Met"]
    return Table("summary", TITLE, header, rows, notes)


def _cases_table(results: Sequence[Result]) -> Table:
    rows = [
        [
            result.case.name,
            _ratio(result.lead),
            result.fastest_peer or ABSENT,
            str(len(result.ratios(result.fastest_peer))),
            _ratio(result.share),
            result.subject or ABSENT,
        ]
        for result in results
    ]
    header = ["Case", "Times as fast", "Fastest peer", "Rounds", "To products alone", "ournet as"]
    return Table("fastest-peer", "ournet against the fastest peer of each case", header, rows, [NAMING])


def _times_table(results: Sequence[Result], timings: pd.DataFrame) -> Table:
    def cell(result: Result, name: str) -> str:
        if name not in result.rounds:
            return ABSENT
        left_early = len(result.rounds[name]) < max(map(len, result.rounds.values()))
        return "†" * left_early + significant(MICROSECONDS * result.seconds(name))

    names = contenders(timings[timings.status == OK])
    rows = [[result.case.name, *(cell(result, name) for name in names)] for result in results]
    notes = [
        f"† Fewer rounds: over {FAR_BEHIND:g} times as slow as the fastest peer in the first, or over "
        f"{STEADILY_BEHIND:g} times in each of two or more.",
        f"{PRODUCTS.name} is the matrix products alone. {NAMING}",
    ]
    return Table("times", "Median time per step or prediction (µs)", ["Case", *names], rows, notes)


def _ratio(value: float | None) -> str:
    return ABSENT if value is None else hundredths(value)


def _findings(results: Sequence[Result], against_sgemm: list[str]) -> list[str]:
    leads = {result.case: (result.lead, result.fastest_peer) for result in results if result.lead}
    if not leads:
        return ["No case was timed on both ournet and a peer."]
    findings = [
        f"{group.label}, {counted(len(ratios), 'case')}: {geometric_mean(ratios):.2f} times the speed of "
        f"{PRODUCTS.name if group.against_products else 'the fastest peer'} as a geometric mean, and "
        f"{min(ratios):.2f} at the lowest."
        for group in GROUPS
        if (ratios := group.ratios(results))
    ]
    findings += against_sgemm
    lost = sorted((lead, peer, case.name) for case, (lead, peer) in leads.items() if lead < 1)
    findings.append(f"ournet loses {len(lost) or 'none'} of {counted(len(leads), 'case')}.")
    return findings + [f"Lost: {name}, at {lead:.2f} times the speed of {peer}." for lead, peer, name in lost]


def _sgemm_finding(results: Sequence[Result], sgemm_gflops: float, sgemm: str) -> list[str]:
    """NumPy's kernels may suit the processor badly, and a share of their rate would then flatter ournet."""
    shares = [
        result.case.operations / result.seconds(result.subject) / (1e9 * sgemm_gflops)
        for result in results
        if result.subject and _arithmetic_bound(result.case) and result.case.dtype == "float32"
    ]
    if not shares:
        return []
    return [
        f"Wide, from batch {SMALL_BATCH}: ournet reaches {geometric_mean(shares):.0%} of the best sgemm "
        f"rate, {sgemm}, as a geometric mean, and {min(shares):.0%} at the lowest."
    ]


def _absences(timings: pd.DataFrame) -> list[str]:
    absent = timings[timings.status != OK].groupby(["contender", "status"], sort=False)
    return [
        f"{name}, {counted(rows.case.nunique(), 'case')}: {status} ({'; '.join(rows.reason.unique()[:3])})"
        for (name, status), rows in absent
    ]


def _method(timings: pd.DataFrame, sgemm: str) -> dict[str, str]:
    method = {
        "Timing": "Each contender has one long-lived process, and one works at a time, in rotating order. A "
        "step is timed between the first and last report of progress in a call that was warmed up before.",
        "sgemm rate": f"{sgemm}, the best of the contenders' libraries on large square float32 products",
    }
    if seeds := ", ".join(map(str, timings.shape_seed.dropna().unique())):
        method["Seed of the random shapes"] = seeds
    return method
