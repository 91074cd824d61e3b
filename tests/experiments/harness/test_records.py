import csv
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from experiments.harness import machine, records
from experiments.harness.run import Run, steps_to_target, thinned
from tests.experiments.harness.tiny import TINY


def start(folder):
    records.write_settings(folder, records.describe_experiment(TINY) | {"changes": []})


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.text(st.characters(exclude_categories=["Cs", "Cc"]), min_size=1, max_size=300))
@example("=1+1")
@example("'quoted")
@example("NA")
@example("007")
@example("../up")
def test_any_name_comes_back_and_is_no_formula(name):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        start(folder)
        for seed in range(2):
            records.add(folder, Run(name, name, seed, "ok"), thinned(np.full(3, seed), None, None))
        stored = records.load(folder)
        assert list(stored.runs.variant) == list(stored.runs.contender) == [name, name]
        assert list(stored.curves(name, name, 1).loss) == [1, 1, 1]
        with (folder / "runs.csv").open(encoding="utf-8", newline="") as file:
            assert all(row["variant"][0] not in "=+-@" for row in csv.DictReader(file))


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("settings.json", '{"format_version": 2}', "has format 2"),
        ("settings.json", '{"format_version": 1}', "damaged"),
        ("settings.json", "{", "cannot read"),
        ("runs.csv", "a,b\n1,2\n", "cannot read .*runs.csv"),
    ],
)
def test_damaged_or_newer_records_are_named(tmp_path, file, text, message):
    start(tmp_path)
    (tmp_path / file).write_text(text)
    with pytest.raises(ValueError, match=message):
        records.load(tmp_path)


def test_records_of_the_first_release_open_whole_and_take_more_runs(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "format1/convnet-fashion", tmp_path / "old")
    written = pd.read_csv(folder / "runs.csv").dropna(axis=1, how="all")
    records.add(folder, Run("new", "numpy", 0, "failed", commit="0123"), None)
    stored = records.load(folder)
    pd.testing.assert_frame_equal(stored.finished[list(written)], written, check_dtype=False)
    assert list(stored.runs.commit) == [""] * 6 + ["0123"]
    (variant,) = stored.experiment.variants
    assert variant.network((28, 28, 1), 0).predict(np.zeros((1, 28, 28, 1))).shape == (1, 10)
    for run in stored.finished.itertuples():
        assert stored.curves(run.variant, run.contender, run.seed).step[-1] == variant.steps


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_record_names_its_commit_and_says_if_the_code_was_edited(tmp_path, monkeypatch):
    def git(*arguments):
        author = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *author, *arguments], cwd=tmp_path, text=True)

    git("init")
    git("commit", "--allow-empty", "-m", "Start")
    head = git("rev-parse", "HEAD")[:12]
    monkeypatch.setattr(machine, "_ROOT", tmp_path)
    (tmp_path / "runs.csv").touch()
    assert machine.commit() == head
    (tmp_path / "ournet").mkdir()
    (tmp_path / "ournet/new.py").touch()
    assert machine.commit() == f"{head}-dirty"
    monkeypatch.setattr(machine, "_ROOT", tmp_path / "ournet")  # as if installed in a user's own repository
    assert machine.commit() == ""


def test_short_curves_stay_whole_and_long_ones_keep_their_ends():
    assert list(thinned(np.arange(1000), None, None).step) == list(range(1, 1001))
    long = thinned(np.arange(1, 100_001), np.arange(1, 100_001), None)
    assert len(long.step) == 2000 and (long.step[0], long.step[-1]) == (1, 100_000)
    assert list(long.loss) == list(long.accuracy) == list(long.step)


def test_one_lucky_batch_does_not_reach_the_target():
    assert steps_to_target(np.array([1.0] * 30 + [0.0] + [1.0] * 30), 0.5) is None
    assert steps_to_target(np.array([1.0] * 30 + [0.0] * 30), 0.5) == 40  # ten of the last twenty


def test_reasons_lose_their_paths_but_not_their_fractions():
    reason = "\x1b[1mno '/srv/some one/a/b.so'\n or C:\\Users\\me\\c.py: 1/2, see docs/method.md"
    assert Run("a", "b", 0, "failed", reason).reason == "no 'b.so' or c.py: 1/2, see docs/method.md"
