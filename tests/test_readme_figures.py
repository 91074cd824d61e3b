"""The README's figures are those of the committed records."""

from pathlib import Path
from statistics import geometric_mean

import pytest

from experiments import scaling
from experiments.harness import records

README = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")


def rows_after(header):
    table = README[README.index(header) :].split("\n\n")[0].splitlines()[2:]
    cells = ([cell.strip() for cell in line.strip("|").split("|")] for line in table)
    return {first: rest for first, *rest in cells}


@pytest.mark.parametrize(("row", "name"), [("Sine (Table 3)", "regression"), ("MNIST (Table 4)", "mnist")])
def test_the_reports_times(row, name):
    *times, lead = rows_after("| | native engine")[row]
    runs = records.load(records.REFERENCE / name).finished
    seconds = runs.pivot(index="seed", columns="contender", values="train_seconds")
    medians = seconds[["native", "numpy", "keras", "keras-tuned", "jax"]].median()
    assert [float(time) for time in times] == [float(f"{median:.3g}") for median in medians]
    assert lead.startswith(f"{geometric_mean(seconds.jax / seconds.native):.2f}× ")
    assert (
        seconds.drop(columns=["native", "numpy", "numpy-separate"], errors="ignore").median().idxmin()
        == "jax"
    )


def test_the_leads_on_other_work():
    kinds = scaling.section(records.REFERENCE / "scaling").tables[0].rows
    recorded = {kind: [cases, mean, lowest] for kind, cases, mean, _, lowest, *_ in kinds}
    stated = rows_after("| Kind of case")
    assert stated and stated == {kind: recorded[kind] for kind in stated}
