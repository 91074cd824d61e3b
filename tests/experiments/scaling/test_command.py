from collections import Counter
from functools import partial
from types import SimpleNamespace

import pytest

from experiments.harness.machine import commit
from experiments.harness.records import read_runs
from experiments.harness.run import UNSUPPORTED
from experiments.harness.worker import Failure, Worker
from experiments.scaling import results, suites
from experiments.scaling.cases import Case
from experiments.scaling.cli import _best_sgemm, _rounds, main

MACHINE = {"cpu": "Some CPU"}


def test_a_run_is_recorded_resumed_and_kept(tmp_path, capsys):
    folder = tmp_path / "scaling"
    options = ["--quick", "--suites", "random", "--seconds", "0.002", "--out", str(tmp_path)]
    assert main([*options, "--contenders", "native", "--seeds", "2", "--shape-seed", "7"]) == 0
    timings = results.read(folder)
    cases = [case.name for case in suites.cases_of(["random"], 7, quick=True)]
    turns = [("native", 0), ("matmul", 0), ("native", 1)]
    assert list(zip(timings.contender, timings.seed, strict=True)) == turns * 2
    assert list(timings.variant.unique()) == cases and set(timings.commit) == {commit()}
    assert (timings.seconds > 0).all()
    assert set(timings.shape_seed) == {7}
    assert "Quick run" in (folder / "tables/summary.md").read_text(encoding="utf-8")

    assert main([*options, "--contenders", "native", "--seeds", "2", "--resume"]) == 0
    assert results.read(folder).equals(timings)

    assert main([*options, "--contenders", "numpy", "--resume"]) == 0
    timings = results.read(folder)
    assert set(timings.contender) == {"numpy", "matmul"}
    assert "native" in set(read_runs(folder / "replaced.csv").contender)

    assert main([*options, "--contenders", "numpy", "--seconds", "0.001"]) == 0
    (earlier,) = tmp_path.glob("earlier/*/scaling")
    assert results.read(earlier).equals(timings)


def turns(seconds, rounds=5):
    """Who is asked to run, by workers that answer with these seconds."""

    def call(name, *request):
        if not seconds[name]:
            raise Failure(UNSUPPORTED, "no")
        return seconds[name], ""

    workers = {name: SimpleNamespace(call=partial(call, name)) for name in seconds}
    return [
        row["contender"]
        for row in _rounds(Case(4, 1, 2), dict.fromkeys(seconds, MACHINE), workers, rounds, 1)
    ]


def test_contenders_take_turns_to_go_first():
    assert turns({"native": 1, "jax": 1}, 3) == ["native", "jax", "jax", "native", "native", "jax"]


def test_only_peers_in_the_race_and_ournet_run_every_round():
    seconds = {"native": 50, "jax": 1, "torch": 1.4, "keras-jax": 2, "keras": 4, "sklearn": None}
    expected = {"native": 5, "jax": 5, "torch": 5, "keras-jax": 2, "keras": 1, "sklearn": 1}
    assert Counter(turns(seconds)) == expected


def test_a_fast_ournet_removes_no_peer():
    assert Counter(turns({"native": 1, "numpy": 2, "jax": 100}))["jax"] == 5


def test_a_model_that_a_peer_cannot_express_is_marked():
    pytest.importorskip("sklearn")
    with Worker() as worker:
        (row,) = _rounds(Case(4, 1, 2, dropout=True), {"sklearn": MACHINE}, {"sklearn": worker}, 2, 0.001)
    assert (row["status"], row["seconds"]) == (UNSUPPORTED, None) and "Dropout" in row["reason"]


def test_the_sgemm_rate_is_that_of_the_fastest_library():
    answers = {"matmul": (2.0, "numpy"), "jax": (0.5, "jax"), "sklearn": (0.1, "never asked")}
    workers = {name: SimpleNamespace(call=lambda *_, name=name: answers[name]) for name in answers}
    assert _best_sgemm(workers, 1) == {"sgemm_gflops": 2 * 1024**3 / 0.5e9, "sgemm_library": "jax"}


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--suites", "widht", "unknown suite 'widht'"),
        ("--contenders", "native,jacks", "unknown contender 'jacks'"),
        ("--contenders", "", "unknown contender ''"),
        ("--seeds", "0", "--seeds must be from 1"),
        ("--seconds", "nan", "--seconds must be from"),
    ],
)
def test_bad_options_get_one_line(tmp_path, capsys, option, value, message):
    assert main(["--contenders", "numpy", option, value, "--out", str(tmp_path)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not any(tmp_path.iterdir())
