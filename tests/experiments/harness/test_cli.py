from dataclasses import replace

import numpy as np
import pytest

import experiments
from experiments.__main__ import main as all_experiments
from experiments.contenders import CONTENDERS, Contender
from experiments.harness import machine, output_folder, records
from ournet import SGD, Dense, MeanSquaredError
from tests.experiments.harness.tiny import TINY, VARIANT, run, runs, two_clouds, user_file

pytestmark = pytest.mark.usefixtures("unpublished")


def test_records_hold_what_training_here_gives(tmp_path):
    ballast = np.ones(40_000_000)  # a child must not be charged for its parent's 305 MB
    assert run(tmp_path, "--seeds", 2, "--contenders", "numpy,numpy-separate") == 0
    stored = records.load(tmp_path / "tiny")
    assert list(stored.runs.contender) == ["numpy", "numpy-separate", "numpy-separate", "numpy"]
    assert stored.changes == () and stored.experiment.variants == TINY.variants
    assert (stored.runs.peak_rss_mb < ballast.nbytes / 2**20 / 2).all()

    data, net = two_clouds(1, 0, None), VARIANT.network((3,), seed=1)
    history = net.fit(data.x_train, data.y_train, 16, steps=40, engine="numpy")
    row, curves = stored.runs.iloc[-1], stored.curves("=small", "numpy", 1)
    np.testing.assert_allclose(curves.loss, history.loss, rtol=1e-5)
    np.testing.assert_allclose(curves.probe, net.predict(np.eye(3)), rtol=1e-5)
    assert row.test_loss == pytest.approx(net.evaluate(data.x_test, data.y_test)["loss"], rel=1e-5)
    assert row.train_accuracy == pytest.approx(net.evaluate(data.x_train, data.y_train)["accuracy"])
    assert 1 < row.steps_to_target < 40 and 0 < row.seconds_to_target <= row.train_seconds
    assert row.cpu and row.blas and row.threads >= 1 and f"numpy {np.__version__}" in row.versions
    assert row.commit == machine.commit() and row.startup_seconds > 0


def test_other_settings_are_said_and_destroy_nothing(tmp_path):
    run(tmp_path)
    full = runs(tmp_path)
    run(tmp_path, "--quick", "--resume")
    assert records.load(tmp_path / "tiny").changes == ("quick run", "5 steps instead of 40")
    assert list(runs(tmp_path).steps) == [5]
    (shelf,) = (tmp_path / "earlier").iterdir()
    assert runs(shelf).equals(full)
    run(tmp_path, "--resume")
    assert runs(tmp_path).equals(full)


def test_a_rerun_adds_to_the_records_and_keeps_what_it_replaces(tmp_path):
    run(tmp_path, "--seeds", 2)
    first = runs(tmp_path)
    run(tmp_path, "--contenders", "numpy,numpy-separate")
    assert len(runs(tmp_path)) == 3 and first.train_seconds[1] in set(runs(tmp_path).train_seconds)
    assert list(records.read_runs(tmp_path / "tiny/replaced.csv").train_seconds) == [first.train_seconds[0]]


@pytest.mark.parametrize("change", ["code", "hardware", "library", "data", "own file", "nothing"])
def test_resume_reuses_a_run_only_if_nothing_changed(tmp_path, monkeypatch, change):
    (tmp_path / "gap").write_text("3")
    options = ["--data", tmp_path, "--contenders", user_file(tmp_path), "--resume"]
    run(tmp_path, *options)
    before = runs(tmp_path)
    if change == "code":
        monkeypatch.setattr(machine, "_TIMED_CODE", ("ournet",))
    elif change == "hardware":
        monkeypatch.setattr(machine, "_cpu_name", lambda: "another")
    elif change == "library":
        monkeypatch.setattr(machine.metadata, "version", lambda name: "0.1")
    elif change == "data":
        (tmp_path / "gap").write_text("4")
    elif change == "own file":
        user_file(tmp_path, "edited = True")
    run(tmp_path, *options)
    assert len(runs(tmp_path)) == 1 and runs(tmp_path).equals(before) == (change == "nothing")
    other_data = ("--data is not the standard set (60 training and 20 test rows)",)
    assert records.load(tmp_path / "tiny").changes == (other_data if change == "data" else ())
    assert str(tmp_path) not in (tmp_path / "tiny/settings.json").read_text()


def test_failures_are_recorded_with_their_reason_and_spare_the_others(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(CONTENDERS, "absent", Contender("absent", "x.Y", ("no-such-distribution",), "jax"))
    raises = user_file(tmp_path, "open(here / 'lost.txt')", "raises.py")
    dies = user_file(tmp_path, "print('last words', flush=True); os._exit(7)", "dies.py")
    assert run(tmp_path, "--contenders", f"{raises},{dies},absent,numpy") == 1
    assert runs(tmp_path)[["contender", "status", "reason"]].values.tolist() == [
        ["raises.py", "failed", "FileNotFoundError: [Errno 2] No such file or directory: 'lost.txt'"],
        ["dies.py", "failed", "the process exited with status 7: last words"],
        ["absent", "not installed", 'pip install ".[jax]"'],
        ["numpy", "ok", ""],
    ]
    assert "error: tiny, dies.py: failed" in capsys.readouterr().err
    assert all(
        str(tmp_path) not in (tmp_path / "tiny" / name).read_text() for name in ("runs.csv", "settings.json")
    )


def test_a_model_that_cannot_be_expressed_is_no_error_but_divergence_is(tmp_path):
    variants = [replace(VARIANT, layers=(Dense(2),), loss=MeanSquaredError(), optimizer=SGD(1e6))]
    assert run(tmp_path, "--contenders", "numpy-separate", variants=variants) == 0
    assert run(tmp_path, variants=variants) == 1
    assert list(runs(tmp_path).status) == ["cannot express the model", "failed"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--seeds", 0], "--seeds must be from 1"),
        (["--steps", 10**12], "--steps must be from 1"),
        (["--contenders", "numpy,kears"], "unknown contender 'kears'"),
        (["--contenders", ","], "names nobody"),
        (["--contenders", "absent.py"], "absent.py is not a file"),
        (["--data", "absent"], "No such file"),
        (["--out", __file__], "--out must be a folder"),
    ],
)
def test_bad_options_get_one_line_and_write_no_records(tmp_path, capsys, options, message):
    assert run(tmp_path, *options) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not (tmp_path / "tiny").exists()


def test_a_folder_in_use_or_full_of_other_files_is_refused(tmp_path, capsys):
    with output_folder.locked(tmp_path):
        assert run(tmp_path) == 2
    assert "in use by another command" in capsys.readouterr().err
    (tmp_path / "tiny").mkdir()
    (tmp_path / "tiny/notes.txt").touch()
    assert run(tmp_path) == 2
    assert "files that are not records" in capsys.readouterr().err


def test_list_names_every_experiment(capsys):
    assert all_experiments(["--list"]) == 0
    listed = capsys.readouterr().out
    assert all(f"experiments.{name} " in listed for name in experiments.NAMES)
