"""The report of made-up timings whose answers are known."""

from dataclasses import asdict

import pytest

from experiments.harness.machine import describe_machine
from experiments.harness.records import write_settings
from experiments.report.__main__ import main as report
from experiments.scaling import records, section
from experiments.scaling.cases import Case
from experiments.scaling.suites import along

MACHINE = describe_machine() | {"versions": "python 3", "code": "c", "sgemm_gflops": 100.0, "tuning": ""}
MACHINE["sgemm_library"] = "jax"


@pytest.fixture
def folder(tmp_path):
    write_settings(tmp_path / "scaling", {"changes": []})
    return tmp_path / "scaling"


def store(folder, case, **rounds):
    common = MACHINE | asdict(case) | {"case": case.name, "status": "ok", "reason": ""}
    rows = [
        common | {"contender": name, "round": number, "seconds": seconds}
        for name, own in rounds.items()
        for number, seconds in enumerate(own)
    ]
    records.add(folder, rows)


def summary(folder):
    return {label: cells for label, *cells in section(folder).tables[0].rows}


def test_each_case_is_compared_with_its_own_fastest_peer(folder):
    store(folder, along("width", 8), native=[1, 1, 1, 1, 50], jax=[8] * 5, torch=[30], numpy=[2] * 5)
    store(folder, along("width", 32), native=[1] * 5, jax=[3] * 5, torch=[2] * 5)
    store(folder, Case(512, 1, 512), native=[4] * 5, torch=[3] * 5, matmul=[3.6] * 5)
    store(folder, Case(8, 1, 1, predict=True), native=[1] * 5, jax=[1.5] * 5)
    assert summary(folder) == {
        "Narrow": ["2", "4.00", "2.00", "2.00", "1.20", "yes"],
        "Wide": ["1", "0.75", "–", "0.75", "1.00", "no"],
        "Wide, to products alone": ["1", "0.90", "–", "0.90", "0.80", "yes"],
        "Predict one row": ["1", "1.50", "–", "1.50", "2.00", "no"],
    }
    assert section(folder).findings[-2:] == [
        "ournet loses 1 of 4 cases.",
        "Lost: 64-512×1-10, batch 512, at 0.75 times the speed of torch.",
    ]


def test_few_rounds_give_no_verdict_and_a_repeat_replaces_them(folder):
    store(folder, along("width", 8), native=[1] * 4, jax=[9] * 4)
    assert summary(folder)["Narrow"][-1] == "–"
    store(folder, along("width", 8), native=[1] * 5, jax=[1.5] * 5)
    assert summary(folder)["Narrow"] == ["1", "1.50", "2.00", "1.50", "1.20", "no"]


def test_the_report_redraws_it_on_its_page(folder):
    store(folder, along("width", 8), native=[1e-5], jax=[2e-5])
    store(folder, along("width", 32), native=[4e-5], jax=[3e-5])
    assert report(["--out", str(folder.parent)]) == 0
    assert {path.name for path in folder.glob("figures/*.png")} == {"width.png", "lead.png"}
    assert "Lost: 64-32×2-10" in (folder.parent / "report.html").read_text(encoding="utf-8")


def test_damaged_timings_are_named(folder):
    (folder / records.FILE).write_text("case,seconds\nsome,thing\n")
    with pytest.raises(ValueError, match=r"cannot read .*timings\.csv"):
        section(folder)


def test_wide_cases_are_also_set_against_the_best_sgemm(folder):
    case = Case(512, 1, 512)
    store(folder, case, native=[case.operations / 60e9], torch=[1])
    assert "60% of the best sgemm rate, 100 GFLOP/s (jax)" in " ".join(section(folder).findings)
