import pytest

from experiments.scaling import records, suites
from experiments.scaling.cli import main


def test_a_run_is_recorded_resumed_and_kept(tmp_path, capsys):
    folder = tmp_path / "scaling"
    options = ["--quick", "--suites", "random", "--seconds", "0.002", "--out", str(tmp_path)]
    assert main([*options, "--contenders", "native", "--seeds", "2", "--shape-seed", "7"]) == 0
    timings = records.read(folder)
    cases = [case.name for case in suites.cases_of(["random"], 7, quick=True)]
    assert sorted(zip(timings.case, timings.contender, timings["round"], strict=True)) == sorted(
        (case, name, number) for case in cases for name in ("native", "matmul") for number in (0, 1)
    )
    assert (timings.seconds > 0).all()
    assert set(timings.shape_seed) == {7}
    assert "Quick run" in (folder / "tables/summary.md").read_text(encoding="utf-8")

    assert main([*options, "--contenders", "native", "--seeds", "2", "--resume"]) == 0
    assert records.read(folder).equals(timings)

    assert main([*options, "--contenders", "numpy"]) == 0
    (earlier,) = tmp_path.glob("earlier/*/scaling")
    assert records.read(earlier).equals(timings)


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
