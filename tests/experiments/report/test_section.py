from dataclasses import replace

import pytest
from matplotlib.figure import Figure

from experiments import built_in
from experiments.contenders import CONTENDERS
from experiments.harness.run import FAILED, NOT_INSTALLED, UNSUPPORTED
from experiments.report import publish
from experiments.report.chart import contender_style
from experiments.report.claims import judge, medians
from experiments.report.measures import significant
from experiments.report.section import section_of
from experiments.report.table import print_table, terminal, to_markdown
from tests.experiments.report.made_up import run, store

MNIST = built_in("mnist")


def section(folder, runs, experiment=MNIST, **options):
    return section_of(store(folder, experiment, runs, **options), experiment)


def rows(section, name):
    """Each row of the named table as a dictionary, keyed by its label."""
    (table,) = (table for table in section.tables if table.name == name)
    return {
        " ".join(row[: table.label_columns]): dict(zip(table.header, row, strict=True)) for row in table.rows
    }


def timed(times):
    return [
        run("digits", contender, seed, train_seconds=value)
        for contender, seconds in times.items()
        for seed, value in enumerate(seconds)
    ]


def test_table_4_has_the_reports_measures_with_medians_above_the_published_values(tmp_path):
    table = rows(section(tmp_path, timed({"keras": [8, 9, 40], "numpy": [1, 2, 3]})), "table4")
    assert list(table["numpy"]) == ["Contender", "Train time (s)", "Train acc. (%)", "Test acc. (%)"]
    assert [list(row.values()) for row in table.values()] == [
        ["numpy", "2.00", "98.00", "97.00"],
        ["keras", "9.00", "98.00", "97.00"],
        ["2021 combined (published)", "65", "97.7", "96.3"],
        ["2021 separate (published)", "84", "97.8", "96.3"],
        ["2021 Keras (published)", "20", "98.6", "96.5"],
    ]


def test_table_3_has_the_published_losses(tmp_path):
    made = section(tmp_path, [run("sine", "numpy", test_loss=2.04e-5)], built_in("regression"))
    assert [row["Test loss"] for row in rows(made, "table3").values()] == ["2.04e-5", "3.2e-5", "1.6e-5"]


def test_speeds_against_keras_and_the_fastest_peer(tmp_path):
    times = {"native": [1, 1.01, 0.99], "numpy": [4, 4.1, 3.9], "keras": [8, 8, 8], "jax": [2, 2, 2]}
    made = section(tmp_path, timed(times))
    against_keras, against_jax = rows(made, "speed"), rows(made, "speed_fastest_peer")
    assert (against_keras["native"]["Speed (×)"], against_keras["native"]["Verdict"]) == ("8.00", "faster")
    assert against_keras["native"]["95% interval"] == "[7.80, 8.20]"  # 8 exp(±4.303 · 0.01 / √3)
    assert (against_jax["numpy"]["Speed (×)"], against_jax["numpy"]["Verdict"]) == ("0.500", "slower")
    assert not any("†" in row["Verdict"] for row in against_keras.values())


def test_the_summary_gives_the_fastest_engines_score_and_speeds(tmp_path):
    times = {"numpy": [4, 4], "native": [1, 1], "keras": [8, 8], "jax": [0.5, 2]}
    assert section(tmp_path, timed(times)).summary == (
        "native reaches 97.00% test accuracy in 1.00 s: 8.00× as fast as keras "
        "and 1.00× as fast as jax (within the noise), over 2 seeds."
    )


def test_a_studys_summary_names_the_best_variant(tmp_path):
    losses = {"2 layers": 0.3, "3 layers": 0.1, "4 layers": 0.2}
    runs = [run(name, "keras", test_loss=loss) for name, loss in losses.items()]
    assert section(tmp_path, runs, replace(built_in("depth"), headline="test_loss")).summary == (
        "keras reaches a test loss of 0.100 in 1.00 s with the best of 3 variants, “3 layers”, on one seed."
    )


@pytest.mark.parametrize(("steps", "is_cut"), [(2000, True), (100_000, False)])
def test_the_sine_says_when_it_is_cut_short(tmp_path, steps, is_cut):
    sine = built_in("regression")
    sine = replace(sine, variants=[replace(sine.variants[0], steps=steps)])
    section(tmp_path, [run("sine", "numpy")], sine).charts[0].draw(figure := Figure())
    assert ("cut short at 2,000 of 100,000 steps" in figure.axes[0].get_title()) == is_cut


@pytest.mark.parametrize(("loss", "is_astray"), [(0.11, False), (1e9, True)])
def test_a_users_network_that_ends_far_from_ournet_is_sent_to_the_check(tmp_path, loss, is_astray):
    made = section(tmp_path, [run("digits", "numpy"), run("digits", "mine.py", test_loss=loss)])
    assert any("python -m experiments.check mine.py" in warning for warning in made.warnings) == is_astray


def test_one_seed_has_no_interval_and_no_verdict(tmp_path):
    made = section(tmp_path, timed({"numpy": [1], "keras": [4]}))
    assert rows(made, "speed") == {"numpy": {"Contender": "numpy", "Speed (×)": "4.00"}}
    assert made.summary.endswith("4.00× as fast as keras, on one seed.")


def test_unstable_timings_are_flagged(tmp_path):
    made = section(tmp_path, timed({"numpy": [1, 1, 2], "keras": [9, 9, 9]}))
    assert rows(made, "speed")["numpy"]["Verdict"] == "faster †"
    assert any(note.startswith("Unstable") and note.endswith(": numpy.") for note in made.tables[0].notes)


def test_equivalence_uses_the_experiments_margin(tmp_path):
    accuracies = {"keras": 0.97, "numpy": 0.9715, "jax": 0.9675}
    runs = [
        run("digits", name, seed, test_accuracy=value)
        for name, value in accuracies.items()
        for seed in (0, 1)
    ]
    table = rows(section(tmp_path, runs), "test_accuracy_difference")
    assert [(row["Difference (points)"], row["Margin"], row["Verdict"]) for row in table.values()] == [
        ("0.15", "±0.20", "equivalent"),
        ("-0.25", "±0.20", "different"),
    ]


def test_runs_that_miss_the_target_count_against_the_median(tmp_path):
    runs = [run("digits", "numpy", seed, steps_to_target=steps) for seed, steps in enumerate([9, None, None])]
    assert rows(section(tmp_path, runs), "costs")["numpy"]["Steps to target"] == "never"


def test_changes_and_unfinished_contenders_are_in_every_file(tmp_path):
    runs = [
        run("digits", "keras", status=FAILED, reason="out of memory"),
        run("digits", "sklearn", status=UNSUPPORTED, reason="mixed activations"),
        run("digits", "torch", status=NOT_INSTALLED, reason="pip install it"),
    ]
    made = section(tmp_path / "mnist", runs, changes=["quick run"])
    times = [rows(made, "table4")[name]["Train time (s)"] for name in ("keras", "sklearn", "torch")]
    assert times == ["failed", "unsupported", "not installed"]
    publish([MNIST], tmp_path)
    for suffix in ("md", "csv", "tex"):
        text = (tmp_path / "mnist/tables" / f"table4.{suffix}").read_text(encoding="utf-8")
        assert all(phrase in text for phrase in ["quick run", *(made.reason for made in runs)])


def test_a_study_compares_within_each_variant(tmp_path):
    runs = [
        run("2 layers", "ournet"),
        run("2 layers", "keras", train_seconds=3),
        run("3 layers", "ournet", train_seconds=10),
        run("3 layers", "keras", train_seconds=5),
        run("4 layers", "ournet", status=FAILED, reason="diverged"),
    ]
    made = section(tmp_path, runs, built_in("depth"))
    assert [row["Speed (×)"] for row in rows(made, "speed").values()] == ["3.00", "0.500"]
    assert made.warnings == ["ournet (4 layers): failed on seed 0: diverged"]


def test_a_users_regression_has_no_accuracy_rows(tmp_path):
    own = replace(MNIST, name="own", title="Own", published=(), figures=None, verdict=None, target_loss=None)
    made = section(tmp_path, [run("digits", "ournet", train_accuracy=None, test_accuracy=None)], own)
    assert made.tables[0].header == ["Contender", "Train time (s)", "Test loss"]


def test_table_4_is_narrow_with_every_contender(tmp_path, capsys):
    made = section(tmp_path, timed({name: [1, 2] for name in CONTENDERS}))
    print_table(made.tables[0], terminal())
    table = capsys.readouterr().out
    assert set(CONTENDERS) <= set(table.split())
    markdown = [line for line in to_markdown(made.tables[0]).splitlines() if line.startswith("|")]
    assert max(map(len, [*table.splitlines(), *markdown])) <= 100


@pytest.mark.parametrize(
    ("value", "text"),
    [(2, "2.00"), (9.996, "10.0"), (118.4, "118"), (0.01234, "0.0123"), (-3.2e-5, "-3.20e-5")],
)
def test_significant_digits(value, text):
    assert significant(value) == text


def test_one_contender_or_none_finished_is_said_in_words(tmp_path):
    assert section(tmp_path / "a", [run("digits", "numpy")]).summary.endswith("in 1.00 s, on one seed.")
    failed = section(tmp_path / "b", [run("digits", "numpy", status=FAILED, reason="no")])
    assert failed.tables[0].notes[0] == "No run has finished."


def test_a_claims_evidence_does_not_mix_contenders(tmp_path):
    runs = [run("digits", "numpy", seconds_to_target=1), run("digits", "keras", seconds_to_target=9)]
    evidence = medians(store(tmp_path, MNIST, runs), "seconds_to_target", ["digits"])
    assert evidence == "Seconds to target, with numpy: 1.00."


def test_a_contender_keeps_its_look_in_any_company():
    alone, among = (contender_style("keras", shown) for shown in (["keras"], ["numpy", "native", "keras"]))
    assert (alone["color"], alone["marker"]) == (among["color"], among["marker"])
    everyone = [*CONTENDERS, "mine.py"]
    assert len({contender_style(name, everyone)["color"] for name in everyone}) == len(everyone)


def test_a_shortened_run_does_not_settle_a_claim(tmp_path):
    stored = store(tmp_path, MNIST, [run("digits", "numpy")], changes=["quick run"])
    assert "Verdict at these changed settings only" in judge(stored, "it", lambda runs: False, ["digits"], "")
