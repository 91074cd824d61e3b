"""The command, for one file and for a class."""

import csv

import pytest

from experiments.check.cli import main
from tests.experiments.check.files import EXAMPLE, TEXTBOOK, edited

SMALL = ["--sizes", "2,11,3", "--activations", "tanh,sigmoid", "--steps", "2"]
STEP = "        return self.net.train"


def test_one_file(tmp_path, capsys):
    assert main([str(TEXTBOOK / "scores.py")]) == 0
    assert capsys.readouterr().out.endswith("PASSED WITH SKIPS: scores.py: 1 right, 18 skipped\n")
    assert main([str(edited(EXAMPLE, {"2 * error": "error"}, tmp_path / "net.py")), *SMALL]) == 1
    output = capsys.readouterr().out
    assert output.startswith("2 -> 11 tanh -> 3 sigmoid, mse\n  wrong\n  first difference: step 1")
    assert "cause: a missing factor 2" in output


def test_each_file_of_a_class_fails_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {
        "=1+1.py": ({}, "PASSED", ""),
        "Zoë, 2.py": ({"2 * error": "error"}, "FAILED", "kernel gradient"),
        "asks.py": ({"class MyNet": "input()\nclass MyNet"}, "FAILED", "EOFError at asks.py"),
        "dies.py": ({STEP: f"        import os; os._exit(0)\n{STEP}"}, "FAILED", "exited with status 0"),
        "exits.py": ({"class MyNet": "print('PASSED'); exit(0)\nclass MyNet"}, "FAILED", "SystemExit"),
        "exits_later.py": ({STEP: f"        exit(0)\n{STEP}"}, "FAILED", "SystemExit"),
    }
    for name, (edits, _, _) in files.items():
        edited(EXAMPLE, edits, tmp_path / name)
    assert main([".", *SMALL]) == 1
    with open("results/local/verdicts.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["file"] for row in rows] == ["'=1+1.py", *list(files)[1:]]
    for row, (_, verdict, details) in zip(rows, files.values(), strict=True):
        assert row["verdict"] == verdict
        assert details in row["details"]
    assert rows[1]["causes"] == "a missing factor 2"


def test_a_file_that_loops_is_stopped(tmp_path, capsys):
    (tmp_path / "loops.py").write_text("while True: pass")
    assert main([str(tmp_path / "loops.py"), "--time-limit", "1"]) == 1
    assert "--time-limit of 1 s" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lost.py"], "is not a Python file"),
        ([EXAMPLE, "--steps", "0"], "--steps must be"),
        ([EXAMPLE, "--sizes", "3,2"], "--activations must be 1 of"),
        ([EXAMPLE, "--sizes", "99999,99999", "--activations", "relu"], "the limit is"),
        ([EXAMPLE, "--csv", EXAMPLE], "must name a .csv file"),
    ],
)
def test_bad_input_is_one_line(arguments, message, capsys):
    assert main(list(map(str, arguments))) == 2
    assert message in capsys.readouterr().err
