"""The report of made-up timings whose answers are known."""

from dataclasses import asdict
from pathlib import Path

import pytest

from experiments.harness.machine import describe_machine
from experiments.harness.records import Run, add_rows, write_settings
from experiments.report.__main__ import main as report
from experiments.scaling import results, section
from experiments.scaling.cases import PREDICT, Case, SequenceCase

YARDSTICK = {"sgemm_gflops": 100.0, "sgemm_library": "jax", "shape_seed": None}


@pytest.fixture
def folder(tmp_path):
    write_settings(tmp_path / "scaling", {"changes": []})
    return tmp_path / "scaling"


def store(folder, case, columns=None, **rounds):
    rows = [
        results.case_columns(case)
        | asdict(Run(case.name, name, number, "ok", **describe_machine(), **(columns or {})))
        | (YARDSTICK if case.operations else {"shape_seed": None})
        | {"seconds": seconds}
        for name, own in rounds.items()
        for number, seconds in enumerate(own)
    ]
    add_rows(folder, rows, same=["variant"])


def summary(folder):
    return {label: cells for label, *cells in section(folder).tables[0].rows}


def test_each_case_is_compared_with_its_own_fastest_peer(folder):
    store(folder, Case(8, 2, 128), native=[1, 1, 1, 1, 50], jax=[8] * 5, torch=[30], numpy=[2] * 5)
    store(folder, Case(32, 2, 128), native=[1] * 5, jax=[3] * 5, torch=[2] * 5)
    store(folder, Case(512, 1, 512), native=[4] * 5, torch=[3] * 5, matmul=[3.6] * 5)
    store(folder, Case(8, 1, 1, work=PREDICT), native=[1] * 5, jax=[1.5] * 5)
    assert summary(folder) == {
        "Narrow": ["2", "4.00", "3.50", "2.00", "2.00", "yes"],
        "Wide": ["1", "0.75", "–", "0.75", "1.00", "no"],
        "Wide, to products alone": ["1", "0.90", "–", "0.90", "0.80", "yes"],
        "Predict one row": ["1", "1.50", "–", "1.50", "2.00", "no"],
    }
    assert [section(folder).summary, *section(folder).verdicts] == [
        "ournet loses 1 of 4 cases timed beside a peer.",
        "Lost: 64-512×1-10, batch 512, at 0.75 times the speed of torch.",
    ]


def test_few_rounds_give_no_verdict_and_a_repeat_replaces_them(folder):
    store(folder, Case(8, 2, 128), native=[1] * 4, jax=[9] * 4)
    assert summary(folder)["Narrow"][-1] == "–"
    store(folder, Case(8, 2, 128), native=[1] * 5, jax=[1.5] * 5)
    assert summary(folder)["Narrow"] == ["1", "1.50", "3.50", "1.50", "2.00", "no"]


def test_the_report_redraws_it_on_its_page(folder):
    store(folder, Case(8, 2, 128), native=[1e-5], jax=[2e-5])
    store(folder, Case(32, 2, 128), native=[4e-5], jax=[3e-5])
    assert report(["--out", str(folder.parent)]) == 0
    assert {path.name for path in folder.glob("figures/*.png")} == {"width.png", "lead.png"}
    assert "Lost: 64-32×2-10" in (folder.parent / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("file", ["runs.csv", "timings.csv"])
def test_damaged_timings_are_named(folder, file):
    (folder / file).write_text("case,seconds\nsome,thing\n")
    with pytest.raises(ValueError, match=f"cannot read .*{file}"):
        section(folder)


def test_timings_of_the_first_release_give_the_figures_that_it_published():
    old = Path(__file__).parents[1] / "format1/scaling"
    assert len(results.read(old)) == 144
    assert {row[0]: row[1:5] for row in section(old).tables[1].rows} == {
        "64-8×2-10, batch 128": ("2.56", "jax", "5", "1.31"),
        "64-32×2-10, batch 128": ("2.51", "jax", "5", "1.26"),
        "512-2048×1-10, batch 512": ("1.37", "jax", "5", "1.24"),
        "64-128×2-10, batch 128, dropout": ("6.57", "jax", "5", "2.91"),
        "10-33×3-1, predict 1": ("6.01", "jax", "5", "1.73"),
    }
    assert {kind: cells[0] for kind, cells in summary(old).items()} == {
        **{"Narrow": "3", "Wide": "1", "Wide, to products alone": "1", "Predict one row": "1"}
    }


def test_first_steps_show_compiling_and_memory(folder):
    run = {"steps": 100, "train_seconds": 3, "compile_seconds": 1, "peak_rss_mb": 200}
    store(folder, SequenceCase("lstm 9", 32, first_steps=100), run, native=[3] * 5, jax=[12] * 5)
    assert summary(folder) == {"Sequences, with compiling": ["1", "4.00", "5.00", "4.00", "3.00", "no"]}
    assert section(folder).tables[-1].rows[0][1:] == ["native", "3.00", "1.00", "20.0", "200"]


def test_without_a_peer_the_times_come_first(folder):
    store(folder, Case(8, 2, 128), native=[1e-5])
    assert section(folder).tables[0].rows == [["64-8×2-10, batch 128", "10.0"]]
    assert section(folder).summary.startswith("No case")


def test_wide_cases_are_also_set_against_the_best_sgemm(folder):
    case = Case(512, 1, 512)
    store(folder, case, native=[case.operations / 60e9], torch=[1])
    assert "60% of the best sgemm rate, 100 GFLOP/s (jax)" in " ".join(section(folder).findings)
